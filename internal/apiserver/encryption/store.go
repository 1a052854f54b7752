package encryption

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// ErrStale means that the stored keyring is no longer the one that a step was picked for.
var ErrStale = errors.New("the keyring has changed since it was read")

// Load returns the stored keyring, which has no keys if there never was one. serial is the record's.
func Load(ctx context.Context, from credentials.Getter, serial int) (r Keyring, _ error) {
	files, err := from.Get(ctx, credentials.Keyring)
	switch {
	case err != nil:
		return r, fmt.Errorf("%s: %w", credentials.Keyring.Name, err)
	case files == nil && serial == 0:
		return r, nil
	case files == nil:
		err = errors.New("it is missing")
	default:
		if r, err = Decode(files[credentials.KeyringFile]); err == nil && r.Serial < serial {
			err = fmt.Errorf("it has version %d of the keys, and the plane's record says %d", r.Serial, serial)
		}
	}
	if err != nil {
		return r, &credentials.LostError{Item: credentials.Keyring.Name, Cause: err, Cure: "it is never replaced, because no stored Secret could be read, so restore it from a backup"}
	}
	return r, nil
}

// Save replaces one keyring with another. The store must not read from a cache.
func Save(ctx context.Context, store credentials.Store, before, after Keyring) error {
	stored, err := Load(ctx, store, 0)
	if err != nil {
		return err
	}
	if !stored.Equal(before) {
		return ErrStale
	}
	data, err := after.Encode()
	if err != nil {
		return err
	}
	return credentials.Put(ctx, store, credentials.Keyring, credentials.Files{credentials.KeyringFile: data})
}

// Equal reports whether two keyrings would be stored alike.
func (r Keyring) Equal(other Keyring) bool { return equality.Semantic.DeepEqual(r, other) }

// AdmitBackup has the stored keyring Borrow the one among a backup's keys, if they have one.
func AdmitBackup(ctx context.Context, store credentials.Store, rec *record.Record, carried credentials.Set) error {
	theirs, err := Load(ctx, carried, 0)
	if err != nil {
		return err
	}
	ours, err := Load(ctx, store, rec.Keyring)
	if err != nil || len(ours.Keys) == 0 {
		return err
	}
	return Save(ctx, store, ours, ours.Borrow(theirs, rec))
}

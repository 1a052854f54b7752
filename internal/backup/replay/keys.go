package replay

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// keysFor returns the last keys that were stored. They may be seconds ahead of the Secrets, so their keyring also
// gets any earlier one that a Secret still needs.
func keysFor(ctx context.Context, s State, base archive.Keys, later []archive.Keys) (archive.Keys, error) {
	all := append([]archive.Keys{base}, later...)
	keys := all[len(all)-1]
	keyring, err := encryption.Load(ctx, keys.Items, 0)
	if err != nil {
		return keys, err
	}
	needed, err := keysOfSecrets(ctx, s)
	if err != nil {
		return keys, err
	}
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		for _, earlier := range slices.Backward(all) {
			if other, err := encryption.Load(ctx, earlier.Items, 0); err == nil && !keyring.Reads(name) && other.Reads(name) {
				keyring = keyring.Admit(other)
			}
		}
		if !keyring.Reads(name) {
			return keys, fmt.Errorf("%q is encrypted with a key that was never stored; restore to another time", needed[name])
		}
	}
	if len(keyring.Keys) > 0 {
		keys.Items[credentials.Keyring.Name][credentials.KeyringFile], err = keyring.Encode()
	}
	return keys, err
}

// keysOfSecrets returns one Secret for each key that has encrypted any.
func keysOfSecrets(ctx context.Context, s State) (map[string]string, error) {
	needed, folder := map[string]string{}, []byte(keyspace.Root(s.Plane.KeyPrefix)+"secrets/")
	database := s.Databases[s.Layout().Of("secrets").Name]
	if database == "" {
		return nil, nil
	}
	return needed, dbfile.View(database, func(tx *bbolt.Tx) error {
		return dbfile.Live(ctx, tx, func(key []byte) bool { return bytes.HasPrefix(key, folder) }, func(e dbfile.Entry) error {
			if name := encryption.KeyOf(e.Value); name != "" && needed[name] == "" {
				needed[name] = string(e.Key)
			}
			return nil
		})
	})
}

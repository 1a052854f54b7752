package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"filippo.io/age"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
)

// ErrNoManifest means that a location is not a backup's folder.
var ErrNoManifest = errors.New("has no " + ManifestName + ", so it is not a backup, or one that was never completed")

// Backup is one that has a sound manifest.
type Backup struct {
	*Manifest
	store objstore.Store
}

// Open reads the manifest of the backup at a location.
func Open(ctx context.Context, at location.Location, access objstore.Access) (*Backup, error) {
	store, err := objstore.Open(at, access)
	if err != nil {
		return nil, err
	}
	data, err := readManifest(ctx, store, ManifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w; `shardplane backup list URL` finds those below a URL", at.Redacted(), ErrNoManifest)
	} else if err != nil {
		return nil, err
	}
	m, err := Decode(data)
	return &Backup{Manifest: m, store: store}, err
}

func readManifest(ctx context.Context, store objstore.Store, name string) ([]byte, error) {
	file, err := store.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	return io.ReadAll(io.LimitReader(file, maxManifestBytes+1))
}

// Check reads a part, and compares it with its checksum. It needs no key.
func (b *Backup) Check(ctx context.Context, p Part) error {
	return b.read(ctx, p, func(io.Reader) error { return nil })
}

// Unpack writes a part's contents. They count only if it returns nil, because the checksum is known last.
func (b *Backup) Unpack(ctx context.Context, p Part, identities []age.Identity, to io.Writer) error {
	out := &counter{to: to}
	err := b.read(ctx, p, func(stored io.Reader) error {
		err := seal.Open(&limited{out, p.OpenBytes}, stored, identities)
		switch {
		case out.failure != nil || errors.Is(err, seal.ErrNoIdentity) || errors.Is(err, seal.ErrWrongIdentity):
			return err
		case err != nil:
			return damaged(p.File, err)
		case out.bytes != p.OpenBytes:
			return damaged(p.File, errOtherSize)
		}
		return nil
	})
	return cmp.Or(out.failure, err)
}

// UnpackJSON reads the manifest's Spec or Keys.
func UnpackJSON[T any](ctx context.Context, b *Backup, p Part, identities []age.Identity) (value T, _ error) {
	var data bytes.Buffer
	if err := b.Unpack(ctx, p, identities, &data); err != nil {
		return value, err
	}
	if err := json.Unmarshal(data.Bytes(), &value); err != nil {
		return value, damaged(p.File, err)
	}
	return value, nil
}

// read goes on to the part's end whatever use does, so that damage is named as what it is, and not by
// what age or zstd make of it.
func (b *Backup) read(ctx context.Context, p Part, use func(io.Reader) error) error {
	file, err := b.store.Get(ctx, p.File)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing from the backup; use another backup", p.File)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	sum := sha256.New()
	out, in := io.Pipe()
	used := make(chan error, 1)
	go func() {
		err := use(out)
		_, _ = io.Copy(io.Discard, out) // it ends when the file does
		used <- err
	}()
	size, err := io.CopyBuffer(io.MultiWriter(sum, in), io.LimitReader(file, p.Bytes+1), make([]byte, 1<<20))
	in.CloseWithError(err)
	switch unusable := <-used; {
	case err != nil:
		return fmt.Errorf("read %s: %w", p.File, err)
	case size < p.Bytes:
		return damaged(p.File, fmt.Errorf("it is truncated, to %d of %d bytes", size, p.Bytes))
	case hex.EncodeToString(sum.Sum(nil)) != p.SHA256:
		return damaged(p.File, ErrAltered)
	default:
		return unusable
	}
}

var errOtherSize = errors.New("its contents are not of the size that the manifest gives")

// limited keeps a part from filling a disk with more than it declares.
type limited struct {
	to   io.Writer
	left int64
}

func (l *limited) Write(p []byte) (int, error) {
	if l.left -= int64(len(p)); l.left < 0 {
		return 0, errOtherSize
	}
	return l.to.Write(p)
}

// Verify checks every part against its checksum. If it can open them, it also checks their contents,
// and says so.
func (b *Backup) Verify(ctx context.Context, identities []age.Identity, step func(string)) (opened bool, err error) {
	opened = !b.Encrypted || len(identities) > 0
	for _, p := range b.Parts() {
		switch step("Checking " + p.File); {
		case !opened:
			err = b.Check(ctx, p)
		case p == b.Keys:
			_, err = UnpackJSON[Keys](ctx, b, p, identities)
		case p == b.Spec:
			_, err = UnpackJSON[v1alpha1.HostedControlPlane](ctx, b, p, identities)
		default:
			snapshot := dbfile.NewSnapshotWriter(io.Discard)
			if err = b.Unpack(ctx, p, identities, snapshot); err == nil && snapshot.Check() != nil {
				err = damaged(p.File, snapshot.Check())
			}
		}
		if err != nil {
			return false, err
		}
	}
	return opened, nil
}

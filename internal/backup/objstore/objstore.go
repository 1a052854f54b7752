// Package objstore keeps named streams of bytes in a directory or an S3 bucket, and reads them
// from there or from an https URL.
//
// An object appears whole or not at all, and a transfer that breaks off is an error. Errors name
// the object and hold no secret. Only an object that is truly absent is fs.ErrNotExist.
package objstore

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/shardplane/shardplane/internal/backup/location"
)

// Object is an entry of a listing.
type Object struct {
	Name string // relative to the store, with slashes
	Size int64
}

// Unlisted is the name of folders with so many objects that a listing from above passes them over.
// No namespace or plane can have it.
const Unlisted = "_segments"

// Store holds objects. It is safe for concurrent use.
type Store interface {
	// Put stores all that from yields, durably, in place of any object of that name. If from
	// fails, nothing appears and the error wraps from's. Put cannot interrupt a blocked Read, so
	// from must itself end when ctx does.
	Put(ctx context.Context, name string, from io.Reader) error
	// Get opens an object; the name "" is the location itself. A missing object is fs.ErrNotExist
	// and denied access is fs.ErrPermission. The body is bound to ctx.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns everything below the location, sorted by name. That includes the temporary
	// files that a killed Put left in a directory, but nothing in a folder called Unlisted.
	List(ctx context.Context) ([]Object, error)
	// Delete removes an object if it exists, and the directories that this leaves empty, up to
	// and including the store's own.
	Delete(ctx context.Context, name string) error
}

// Open returns the store at l. It sends nothing and creates nothing.
func Open(l location.Location, a Access) (Store, error) {
	switch l.Kind {
	case location.Directory:
		return openDirectory(l)
	case location.Volume:
		return openVolume(l)
	case location.S3:
		return openBucket(l, a)
	case location.Web:
		return openWeb(l, a)
	}
	return nil, fmt.Errorf("unknown kind of location %d", l.Kind)
}

func checkName(name string) error {
	if name == "." || !fs.ValidPath(name) {
		return fmt.Errorf("%q is not an object's name; use a relative path with no empty, \".\" or \"..\" element", name)
	}
	return nil
}

// failure says which operation on which object err belongs to. It returns nil for nil.
func failure(verb string, l location.Location, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, l.Join(name).Redacted(), err)
}

// classified is a message of our own that errors.Is takes for one of the errors of package fs.
type classified struct {
	message string
	class   error
}

func (c classified) Error() string { return c.message }
func (c classified) Unwrap() error { return c.class }

var errAbsent = classified{"it does not exist", fs.ErrNotExist}

// body is the content of an object, with its read errors explained.
type body struct {
	ctx     context.Context
	from    io.ReadCloser
	explain func(error) error
	release func()
}

func (b body) Read(p []byte) (int, error) {
	if b.ctx.Err() != nil {
		return 0, b.explain(context.Cause(b.ctx))
	}
	n, err := b.from.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only the bare EOF is the end
		err = b.explain(err)
	}
	return n, err
}

func (b body) Close() error {
	defer b.release()
	return b.from.Close()
}

// fill reads until buffer is full or from ends. Unlike io.ReadFull, it does not mistake from's
// own io.ErrUnexpectedEOF for the end.
func fill(ctx context.Context, buffer []byte, from io.Reader) (n int, ended bool, err error) {
	for n < len(buffer) {
		if ctx.Err() != nil {
			return n, false, context.Cause(ctx)
		}
		read, err := from.Read(buffer[n:])
		n += read
		if err == io.EOF {
			return n, true, context.Cause(ctx)
		}
		if err != nil {
			return n, false, err
		}
	}
	return n, false, nil
}

package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/backup/seal"
)

// tidyTimeout is how long a failed backup tries to take its parts back, from a store that may be gone.
const tidyTimeout = 10 * time.Second

// Writer makes one backup. It is not for concurrent use.
type Writer struct {
	// Location is the backup's folder.
	Location   location.Location
	store      objstore.Store
	recipients []age.Recipient
	written    []string
}

// Folder returns where a plane's backups are, below a location that a fleet may share.
func Folder(to location.Location, p Plane) location.Location { return to.Join(p.Namespace, p.Name) }

const timeLayout = "20060102T150405Z"

// Tag is in the names of a plane's backups. A plane of the same name in another cluster has another.
func Tag(p Plane) string { return strings.ToLower(fmt.Sprintf("-%.8s-", p.ID)) }

// Create begins a backup of a plane, in a folder that no other has. With no recipients it is not encrypted.
func Create(to location.Location, access objstore.Access, p Plane, recipients []age.Recipient, now time.Time) (w *Writer, err error) {
	name := now.UTC().Format(timeLayout) + Tag(p) + strings.ToLower(rand.Text()[:6])
	w = &Writer{Location: Folder(to, p).Join(name), recipients: recipients}
	w.store, err = objstore.Open(w.Location, access)
	return w, err
}

// Add stores what fill writes as a part, without holding it in memory.
func (w *Writer) Add(ctx context.Context, name string, fill func(io.Writer) error) (Part, error) {
	if name += ".zst"; len(w.recipients) > 0 {
		name += ".age"
	}
	out, in := io.Pipe()
	sum, stored, open := sha256.New(), &counter{to: in}, &counter{}
	filled := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(io.MultiWriter(sum, stored), 1<<20)
		err := seal.Write(buffered, w.recipients, func(contents io.Writer) error {
			open.to = contents
			return fill(open)
		})
		if err == nil {
			err = buffered.Flush()
		}
		filled <- err
		in.CloseWithError(err)
	}()
	w.written = append(w.written, name)
	err := w.store.Put(ctx, name, out)
	out.CloseWithError(errStoreFailed)
	if cause := <-filled; cause != nil && stored.failure == nil {
		return Part{}, cause
	}
	return Part{File: name, Bytes: stored.bytes, SHA256: hex.EncodeToString(sum.Sum(nil)), OpenBytes: open.bytes}, err
}

var errStoreFailed = errors.New("the store took no more")

// AddJSON stores a value as a part.
func AddJSON[T any](ctx context.Context, w *Writer, name string, value T) (Part, error) {
	return w.Add(ctx, name, func(to io.Writer) error { return json.NewEncoder(to).Encode(value) })
}

// Finish makes the parts a backup.
func (w *Writer) Finish(ctx context.Context, m *Manifest) error {
	m.Encrypted = len(w.recipients) > 0
	data, err := m.Encode()
	if err != nil {
		return err
	}
	w.written = append(w.written, ManifestName) // it may get there though the answer does not
	return w.store.Put(ctx, ManifestName, bytes.NewReader(data))
}

// Abandon deletes what was written, as far as the store lets it. Prune sees to the rest.
func (w *Writer) Abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	for _, name := range slices.Backward(w.written) {
		if w.store.Delete(ctx, name) != nil {
			return
		}
	}
}

// counter counts what it passes on, and remembers whether a failure was its destination's.
type counter struct {
	to      io.Writer
	bytes   int64
	failure error
}

func (c *counter) Write(p []byte) (int, error) {
	n, err := c.to.Write(p)
	c.bytes, c.failure = c.bytes+int64(n), cmp.Or(c.failure, err)
	return n, err
}

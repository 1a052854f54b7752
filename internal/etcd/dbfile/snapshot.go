package dbfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"os"
	"slices"
)

// pageMultiple divides the size of every database, by which etcd too tells whether a checksum follows.
const pageMultiple = 512

// SnapshotWriter takes a snapshot, and passes its database on without the checksum that ends it.
type SnapshotWriter struct {
	to   io.Writer
	sum  hash.Hash
	size int64
	// tail is the last of what was written, which may be the checksum.
	tail []byte
}

// NewSnapshotWriter returns one that writes to a file. The caller must Check it at the end.
func NewSnapshotWriter(to io.Writer) *SnapshotWriter {
	sum := sha256.New()
	return &SnapshotWriter{to: io.MultiWriter(to, sum), sum: sum}
}

func (w *SnapshotWriter) Write(p []byte) (int, error) {
	w.size += int64(len(p))
	ready := max(0, len(w.tail)+len(p)-sha256.Size)
	fromTail := min(ready, len(w.tail))
	for _, piece := range [][]byte{w.tail[:fromTail], p[:ready-fromTail]} {
		if _, err := w.to.Write(piece); err != nil {
			return 0, err
		}
	}
	w.tail = slices.Concat(w.tail[fromTail:], p[ready-fromTail:])
	return len(p), nil
}

// Check returns nil if the snapshot was whole.
func (w *SnapshotWriter) Check() error {
	if w.size < pageMultiple || w.size%pageMultiple != sha256.Size {
		return errors.New("it does not end in a checksum, so it is truncated, or is not what `etcdctl snapshot save` writes")
	}
	if !bytes.Equal(w.sum.Sum(nil), w.tail) {
		return errors.New("it does not have etcd's checksum, so it was altered")
	}
	return nil
}

// Bare reports whether what was written has the size of a database with no checksum, as a member's own file has.
func (w *SnapshotWriter) Bare() bool { return w.size > 0 && w.size%pageMultiple == 0 }

// EndBare passes on the end of a Bare database. It takes the place of Check.
func (w *SnapshotWriter) EndBare() error {
	_, err := w.to.Write(w.tail)
	w.tail = nil
	return err
}

// Digest identifies the database. For a whole snapshot it is the checksum.
func (w *SnapshotWriter) Digest() string { return hex.EncodeToString(w.sum.Sum(nil)) }

// BeginsDatabase reports whether a file that starts with head is bbolt's, as snapshots and members' files are.
func BeginsDatabase(head []byte) bool {
	const magic = 0xED0CDAED
	return len(head) >= headerSize+4 && native.Uint32(head[headerSize:]) == magic
}

// DropChecksum makes a database of a snapshot that is known to be whole.
func DropChecksum(snapshot string) error {
	info, err := os.Stat(snapshot)
	if err != nil {
		return err
	}
	return os.Truncate(snapshot, info.Size()-info.Size()%pageMultiple)
}

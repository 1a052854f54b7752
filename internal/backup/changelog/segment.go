// Package changelog is the stored form of continuous backup: numbered segments of changes, and an index.
//
// A segment counts once the index has it. Its first line, like the index, is in the clear and holds no
// secret, so that both can be listed, checked and pruned without a key. docs/internals/continuous.md has the rules.
package changelog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"filippo.io/age"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// format is the version of the stored form. Added fields keep it.
const format = 1

// MaxBytes bounds a segment, also when it is unpacked, and the index.
const MaxBytes = 32 << 20

// Header describes a segment.
type Header struct {
	// Run is that of the recorder which wrote it. Two that overlap never write the same file.
	Run    string        `json:"run"`
	Number int64         `json:"number"`
	Time   time.Time     `json:"time"`
	Plane  archive.Plane `json:"plane"`
	// Tracks has the whole layout, the default shard first, and then any that a move has left.
	Tracks []Track `json:"tracks"`
	// Marks are in order. Their changes are all in this segment or before it.
	Marks []Mark `json:"marks,omitempty"`
	// Marked is the time of the last mark so far. One with the revisions of that before it is not among Marks.
	Marked time.Time `json:"marked,omitzero"`
	// Bytes and SHA256 are those of what follows the header, and OpenBytes is the size of its contents.
	Bytes     int64  `json:"bytes"`
	SHA256    string `json:"sha256"`
	OpenBytes int64  `json:"openBytes"`
}

// History names one incarnation of a shard, as a backup's manifest does.
type History struct {
	Name          string `json:"name"`
	StartRevision int64  `json:"startRevision"`
}

// Track is a segment's part of one shard's history.
type Track struct {
	History
	Generation int       `json:"generation"`
	Kinds      []string  `json:"kinds,omitempty"`
	Since      time.Time `json:"since"`
	// The segment has the revisions after From and through Through. Both are zero for a shard that is left out.
	From    int64 `json:"from,omitempty"`
	Through int64 `json:"through,omitempty"`
	// Until is set for a shard that a move has replaced, and is the last revision that counts.
	Until int64 `json:"until,omitempty"`
	// Departed are keys that a move has taken elsewhere, so that their deletion here is no change.
	Departed keyspace.Ranges `json:"departed,omitempty"`
}

// Serves reports whether the shard is part of the layout.
func (t Track) Serves() bool { return t.Until == 0 }

// LayoutOf returns where the tracks have each kind.
func LayoutOf(tracks []Track) (l record.Layout) {
	for _, t := range tracks {
		if t.Serves() {
			l.Places = append(l.Places, record.Place{Name: t.Name, Kinds: t.Kinds, Generation: t.Generation})
		}
	}
	return l
}

// Mark ties revisions to the clock. No write up to them was sent after Time, and each that was
// acknowledged before the shards were asked is among them.
type Mark struct {
	Time      time.Time        `json:"time"`
	Revisions map[string]int64 `json:"revisions"`
}

// Segment is one whose checksums hold.
type Segment struct {
	Header
	// Digest identifies the header, and so the rest.
	Digest string
	sealed []byte
}

// Encode returns the stored form of a segment. With no recipients it is not encrypted.
func Encode(h Header, body Body, recipients []age.Recipient) ([]byte, error) {
	var sealed bytes.Buffer
	if err := seal.Write(&sealed, recipients, func(to io.Writer) error {
		_, err := to.Write(body)
		return err
	}); err != nil {
		return nil, err
	}
	h.Bytes, h.SHA256, h.OpenBytes = int64(sealed.Len()), archive.Digest(sealed.Bytes()), int64(len(body))
	line, err := archive.Enclose(format, h)
	return slices.Concat(line, []byte{'\n'}, sealed.Bytes()), err
}

// Decode checks the stored form. It needs no key.
func Decode(data []byte) (s Segment, err error) {
	line, sealed, whole := bytes.Cut(data, []byte{'\n'})
	if !whole {
		return s, errors.New("it is truncated")
	}
	if s.Digest, err = archive.Disclose(line, format, &s.Header); err != nil {
		return s, err
	}
	switch s.sealed = sealed; {
	case int64(len(sealed)) < s.Bytes:
		return s, fmt.Errorf("it is truncated, by %d bytes", s.Bytes-int64(len(sealed)))
	case archive.Digest(sealed) != s.SHA256:
		return s, archive.ErrAltered
	}
	return s, s.check()
}

// check refuses what no release writes, whatever its checksum.
func (h Header) check() error {
	if len(h.Tracks) == 0 || h.Tracks[0].Name != shard.Default || h.Tracks[0].Through == 0 || !h.Tracks[0].Serves() {
		return errors.New("it has no changes of the default shard")
	}
	if h.OpenBytes < 0 || h.OpenBytes > MaxBytes {
		return errors.New("its contents are over 32 MiB")
	}
	for i, t := range h.Tracks {
		again := slices.ContainsFunc(h.Tracks[:i], func(o Track) bool { return o.Name == t.Name && t.Serves() })
		if again || t.From > t.Through || max(t.Through, t.StartRevision) > archive.MaxRevision {
			return fmt.Errorf("shard %q is there twice, or has revisions that no shard can", t.Name)
		}
	}
	return nil
}

// Open returns the contents, in the room of a body that is no longer needed.
func (s Segment) Open(identities []age.Identity, reuse Body) (Body, error) {
	into := &bounded{slices.Grow(reuse[:0], int(s.OpenBytes)), int(s.OpenBytes)}
	err := seal.Open(into, bytes.NewReader(s.sealed), identities)
	if err == nil && len(into.body) != into.limit {
		err = errOtherSize
	}
	return into.body, err
}

var errOtherSize = errors.New("its contents are not of the size that its header gives")

type bounded struct {
	body  Body
	limit int
}

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.body)+len(p) > b.limit {
		return 0, errOtherSize
	}
	b.body = append(b.body, p...)
	return len(p), nil
}

package changelog

import (
	"encoding/json"
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/shardplane/shardplane/internal/backup/archive"
)

// Body is a segment's contents: entries of a type, a track, a lease's seconds and a length, each a varint,
// and then that many bytes.
type Body []byte

// The types of entry. The bytes of the first two are an mvccpb.KeyValue, and those of the last are JSON.
const (
	putEntry = iota + 1
	deleteEntry
	keysEntry
)

// Change is a write or a deletion of one key.
type Change struct {
	// Track is an index into those of the header.
	Track int
	*mvccpb.KeyValue
	Deleted bool
	// LeaseSeconds is how long the key's lease was granted for, if it has one.
	LeaseSeconds int64
}

func (b Body) begin(fields ...int) Body {
	for _, f := range fields {
		b = protowire.AppendVarint(b, uint64(f))
	}
	return b
}

// With adds a change.
func (b Body) With(c Change) (Body, error) {
	kind := putEntry
	if c.Deleted {
		kind = deleteEntry
	}
	return proto.MarshalOptions{}.MarshalAppend(b.begin(kind, c.Track, int(c.LeaseSeconds), proto.Size(c.KeyValue)), c.KeyValue)
}

// WithKeys adds the plane's keys as they are now.
func (b Body) WithKeys(keys archive.Keys) (Body, error) {
	data, err := json.Marshal(keys)
	return append(b.begin(keysEntry, 0, 0, len(data)), data...), err
}

var errMalformed = errors.New("its contents are malformed")

// Each visits the entries of a segment with so many tracks, in order.
func (b Body) Each(tracks int, change func(Change) error, keys func(archive.Keys)) error {
	for len(b) > 0 {
		var fields [4]uint64
		for i := range fields {
			value, size := protowire.ConsumeVarint(b)
			if size < 0 {
				return errMalformed
			}
			fields[i], b = value, b[size:]
		}
		kind, track, seconds, size := fields[0], fields[1], fields[2], fields[3]
		if track >= uint64(tracks) || size > uint64(len(b)) {
			return errMalformed
		}
		data := b[:size]
		b = b[size:]
		c := Change{Track: int(track), KeyValue: new(mvccpb.KeyValue), Deleted: kind == deleteEntry, LeaseSeconds: int64(seconds)}
		var carried archive.Keys
		switch {
		case kind == keysEntry && json.Unmarshal(data, &carried) == nil:
			keys(carried)
		case kind != putEntry && !c.Deleted, proto.Unmarshal(data, c.KeyValue) != nil, len(c.Key) == 0, c.ModRevision <= 0, c.LeaseSeconds < 0:
			return errMalformed
		default:
			if err := change(c); err != nil {
				return err
			}
		}
	}
	return nil
}

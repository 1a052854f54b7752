package router

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// This file finds revisions in a list that is still encoded. To decode one would take three times its size.

// The fields that lead to each KeyValue, in a RangeResponse and in a RangeStreamResponse.
var inList, inPart = []protowire.Number{2}, []protowire.Number{1, 2}

// Those of a KeyValue.
const keyField, revisionField = 1, 3

var errMalformed = errors.New("router: the shard's answer is malformed")

// field is one of a message. value is its number, or the length of the bytes that follow.
type field struct {
	number protowire.Number
	nested bool
	value  uint64
	// The width bytes from offset on hold value.
	offset, width int
}

type scanner struct {
	*mem.Reader
	size int
	key  []byte
}

// copies returns the keys whose revisions are copied. What is shown for them takes effect with amend.
func (e *encoded) copies(path []protowire.Number, copied func(revision int64) bool) ([]copiedKey, error) {
	var found []copiedKey
	s := scanner{Reader: e.buffers.Reader(), size: e.buffers.Len()}
	defer func() { _ = s.Close() }() // it only gives up its references
	err := s.descend(s.Remaining(), path, func(size int) error {
		s.key = s.key[:0]
		return s.fields(size, func(f field) (err error) {
			if f.number == keyField && f.nested {
				s.key = slices.Grow(s.key[:0], int(f.value))[:f.value]
				_, err = io.ReadFull(s, s.key)
			} else if f.number == revisionField && !f.nested && copied(int64(f.value)) {
				found = append(found, copiedKey{string(s.key), int64(f.value), func(revision int64) { e.overwrite(f, revision) }})
			}
			return err
		})
	})
	return found, err
}

// descend calls visit at the start of each message that path leads to.
func (s *scanner) descend(size int, path []protowire.Number, visit func(size int) error) error {
	if len(path) == 0 {
		return visit(size)
	}
	return s.fields(size, func(f field) error {
		if f.number != path[0] || !f.nested {
			return nil
		}
		return s.descend(int(f.value), path[1:], visit)
	})
}

// fields visits those of the message in the next size bytes, and skips what visit leaves unread of each.
func (s *scanner) fields(size int, visit func(field) error) error {
	for end := s.Remaining() - size; s.Remaining() > end; {
		f, err := s.next()
		if err != nil || s.Remaining() < end || f.nested && f.value > uint64(s.Remaining()-end) {
			return errMalformed
		}
		after := s.Remaining()
		if f.nested {
			after -= int(f.value)
		}
		if err := visit(f); err != nil {
			return err
		}
		if _, err := s.Discard(s.Remaining() - after); err != nil {
			return err
		}
	}
	return nil
}

// next takes only the two wire types that etcd's answers have.
func (s *scanner) next() (f field, _ error) {
	tag, err := binary.ReadUvarint(s)
	number, kind := protowire.DecodeTag(tag)
	if err != nil || kind != protowire.VarintType && kind != protowire.BytesType {
		return f, errMalformed
	}
	before := s.Remaining()
	value, err := binary.ReadUvarint(s)
	return field{number, kind == protowire.BytesType, value, s.size - before, before - s.Remaining()}, err
}

// edit is one byte that is to be replaced.
type edit struct {
	offset int
	value  byte
}

// overwrite puts a lower number in a field's place. It pads that to the same width, which protobuf allows.
func (e *encoded) overwrite(f field, value int64) {
	value = min(value, int64(f.value))
	for i := range f.width {
		e.edits = append(e.edits, edit{f.offset + i, byte(value>>(7*i)) | 0x80})
	}
	e.edits[len(e.edits)-1].value &= 0x7f
}

// amend copies only the buffers that change, since gRPC's own must not be written to.
func (e *encoded) amend() {
	slices.SortFunc(e.edits, func(a, b edit) int { return cmp.Compare(a.offset, b.offset) })
	for i, start := 0, 0; len(e.edits) > 0; i++ {
		end := start + e.buffers[i].Len()
		if e.edits[0].offset < end {
			data := slices.Clone(e.buffers[i].ReadOnlyData())
			for ; len(e.edits) > 0 && e.edits[0].offset < end; e.edits = e.edits[1:] {
				data[e.edits[0].offset-start] = e.edits[0].value
			}
			e.buffers[i].Free()
			e.buffers[i] = mem.SliceBuffer(data)
		}
		start = end
	}
}

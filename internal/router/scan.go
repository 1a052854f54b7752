package router

import (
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
	// width bytes at the start of place hold value. place is part of the answer, and is valid only during the visit.
	place [][]byte
	width int
}

type scanner struct {
	*mem.Reader
	place [][]byte
	key   []byte
}

// copies returns the keys whose revisions are copied. Their show changes the answer in place.
func (e *encoded) copies(path []protowire.Number, copied func(revision int64) bool) ([]copiedKey, error) {
	var found []copiedKey
	s := scanner{Reader: e.buffers.Reader()}
	defer func() { _ = s.Close() }() // it only gives up its references
	err := s.descend(s.Remaining(), path, func(size int) error {
		s.key = s.key[:0]
		return s.fields(size, func(f field) (err error) {
			if f.number == keyField && f.nested {
				s.key = slices.Grow(s.key[:0], int(f.value))[:f.value]
				_, err = io.ReadFull(s, s.key)
			} else if f.number == revisionField && !f.nested && copied(int64(f.value)) {
				f.place = slices.Clone(f.place)
				found = append(found, copiedKey{string(s.key), int64(f.value), f.overwrite})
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
	if s.place, err = s.Peek(min(before, binary.MaxVarintLen64), s.place[:0]); err != nil {
		return f, err
	}
	value, err := binary.ReadUvarint(s)
	return field{number, kind == protowire.BytesType, value, s.place, before - s.Remaining()}, err
}

// overwrite puts a lower number in the field's place. It pads that to the same width, which protobuf allows.
func (f field) overwrite(value int64) {
	value = min(value, int64(f.value))
	padded := make([]byte, f.width)
	for i := range padded {
		padded[i] = byte(value>>(7*i)) | 0x80
	}
	padded[f.width-1] &= 0x7f
	for _, part := range f.place {
		padded = padded[copy(part, padded):]
	}
}

package dbfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"go.etcd.io/bbolt"
)

// The layout of bbolt's pages: a header, an element for each key, and then the keys and values.
const (
	headerSize, elementSize = 16, 16
	branchPage, leafPage    = 1, 2
	bucketElement           = 1
	// maxDepth is far beyond that of any database, with its nested buckets.
	maxDepth = 64
)

var native = binary.NativeEndian

// Check returns nil for a database whose pages are sound.
func Check(database string) error { return View(database, checkTree) }

// checkTree finds the damage that Survive cannot: bbolt follows a loop of pages until memory ends, and
// opens a file for writing with a goroutine that panics. It reads no value, and maps nothing.
func checkTree(tx *bbolt.Tx) error {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if tx.Size() < 0 || info.Size() < tx.Size() {
		return errors.New("the database is truncated")
	}
	t := tree{file: file, pageSize: int64(tx.DB().Info().PageSize)}
	t.used = make([]bool, tx.Size()/t.pageSize)
	return t.walk(uint64(tx.Cursor().Bucket().Root()), nil, nil, 0)
}

type tree struct {
	file     *os.File
	pageSize int64
	used     []bool
	// starts has the first bytes of the page at each depth, which spares most keys a read of their own.
	starts [maxDepth][]byte
}

// page is a part of the file, of which start has been read.
type page struct {
	file         *os.File
	offset, size int64
	start        []byte
}

// at returns nil for what lies outside the page, or cannot be read.
func (p page) at(offset, size int64) []byte {
	if offset+size > p.size {
		return nil
	}
	if offset+size <= int64(len(p.start)) {
		return p.start[offset : offset+size]
	}
	data := make([]byte, size)
	if _, err := p.file.ReadAt(data, p.offset+offset); err != nil {
		return nil
	}
	return data
}

func damagedPage(id uint64) error { return fmt.Errorf("page %d of the database is damaged", id) }

// claim reads the start of a page that nothing else refers to.
func (t *tree) claim(id uint64, depth int) (page, error) {
	if id < 2 || id >= uint64(len(t.used)) || depth >= maxDepth {
		return page{}, damagedPage(id)
	}
	if t.starts[depth] == nil {
		t.starts[depth] = make([]byte, max(t.pageSize, headerSize))
	}
	p := page{file: t.file, offset: int64(id) * t.pageSize, start: t.starts[depth]}
	if _, err := t.file.ReadAt(p.start, p.offset); err != nil {
		return p, err
	}
	count := uint64(native.Uint32(p.start[12:])) + 1
	for i := id; i < id+count; i++ {
		if native.Uint64(p.start) != id || i >= uint64(len(t.used)) || t.used[i] {
			return p, damagedPage(id)
		}
		t.used[i] = true
	}
	p.size = int64(count) * t.pageSize
	return p, nil
}

// walk checks a page and all below it. Its keys must rise, from low up to but not including high.
func (t *tree) walk(id uint64, low, high []byte, depth int) error {
	p, err := t.claim(id, depth)
	if err != nil {
		return err
	}
	elements, ok := p.elements()
	if !ok {
		return damagedPage(id)
	}
	for i, e := range elements {
		next := high
		if i+1 < len(elements) {
			next = elements[i+1].key
		}
		switch {
		case bytes.Compare(e.key, low) < 0, next != nil && bytes.Compare(e.key, next) >= 0:
			return damagedPage(id)
		case e.isBranch:
			err = t.walk(e.child, e.key, next, depth+1)
		case e.isBucket:
			err = t.walkBucket(id, page{file: t.file, offset: p.offset + e.valueOffset, size: e.valueSize}, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// walkBucket takes a bucket's value in a page. That names the bucket's top page, or holds its only one.
func (t *tree) walkBucket(parent uint64, value page, depth int) error {
	header := value.at(0, headerSize)
	if header == nil {
		return damagedPage(parent)
	}
	if top := native.Uint64(header); top != 0 {
		return t.walk(top, nil, nil, depth)
	}
	elements, ok := page{file: t.file, offset: value.offset + headerSize, size: value.size - headerSize}.elements()
	for _, e := range elements {
		ok = ok && !e.isBranch && !e.isBucket
	}
	if !ok {
		return damagedPage(parent)
	}
	return nil
}

type element struct {
	key                    []byte
	isBranch, isBucket     bool
	child                  uint64
	valueOffset, valueSize int64
}

// elements reports false unless all of them lie within the page, one after another.
func (p page) elements() (all []element, ok bool) {
	header := p.at(0, headerSize)
	if header == nil {
		return nil, false
	}
	kind, count := native.Uint16(header[8:]), int64(native.Uint16(header[10:]))
	table, end := p.at(headerSize, count*elementSize), headerSize+count*elementSize
	if table == nil || kind != leafPage && (kind != branchPage || count == 0) {
		return nil, false
	}
	all = make([]element, count)
	for i := range count {
		e, fields := &all[i], table[i*elementSize:]
		if e.isBranch = kind == branchPage; e.isBranch {
			e.child = native.Uint64(fields[8:])
		} else {
			e.isBucket, e.valueSize, fields = native.Uint32(fields)&bucketElement != 0, int64(native.Uint32(fields[12:])), fields[4:]
		}
		keyOffset, keySize := headerSize+i*elementSize+int64(native.Uint32(fields)), int64(native.Uint32(fields[4:]))
		if e.valueOffset = keyOffset + keySize; keyOffset < end || keySize > bbolt.MaxKeySize || e.valueOffset+e.valueSize > p.size {
			return nil, false
		}
		if e.key, end = p.at(keyOffset, keySize), e.valueOffset+e.valueSize; len(e.key) == 0 {
			return nil, false
		}
	}
	return all, true
}

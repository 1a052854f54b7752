package unpack

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/dustin/go-humanize"
)

// A file may unpack to maxRatio times its size, but always to minBytes and never beyond maxBytes.
// Deflate packs zeros by a thousand.
const (
	maxRatio = 500
	minBytes = 256 << 20
	maxBytes = 64 << 30
)

var errTooLarge = fmt.Errorf("it unpacks to more than the limit, which is %d times its size, at least %s and at most %s; "+
	"if it is a snapshot, unpack it yourself and give that file", maxRatio, humanize.IBytes(minBytes), humanize.IBytes(maxBytes))

// source counts the bytes of the file as it is stored. A decoder may read them in a goroutine of its own.
type source struct {
	from io.Reader
	read atomic.Int64
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.from.Read(p)
	s.read.Add(int64(n))
	return n, err
}

// allowance is what the bytes read so far may unpack to. A file that is not packed may have any size.
func (s *source) allowance() int64 {
	read := s.read.Load()
	return max(read, minBytes, min(maxRatio*read, maxBytes))
}

// limit adds all that unpacked yields to total, and fails once that passes the allowance.
func (s *source) limit(unpacked io.Reader, total *int64) io.Reader {
	return limited{s, unpacked, total}
}

type limited struct {
	source *source
	from   io.Reader
	total  *int64
}

func (l limited) Read(p []byte) (int, error) {
	n, err := l.from.Read(p)
	if *l.total += int64(n); *l.total > l.source.allowance() {
		return 0, errTooLarge
	}
	return n, err
}

package objstore

import (
	"io"
	"os"
)

// WritingBack returns a writer to a new file that has the disk begin on each write at once, so that
// a later fsync finds little to do. It suits large writes.
func WritingBack(file *os.File) io.Writer { return &writingBack{file: file} }

type writingBack struct {
	file   *os.File
	offset int64
}

func (w *writingBack) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if n > 0 {
		startWriteback(w.file, w.offset, int64(n))
	}
	w.offset += int64(n)
	return n, err
}

package deaths

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
)

// tail reads a log as it grows. It keeps the file open, so the log may be moved or deleted.
type tail struct {
	file   *os.File
	offset int64
}

func (t *tail) is(info os.FileInfo) bool {
	own, err := t.file.Stat()
	return err == nil && os.SameFile(own, info)
}

// next returns the whole lines that are new.
func (t *tail) next() ([]byte, error) {
	info, err := t.file.Stat()
	if err != nil {
		return nil, err
	}
	var rotated []byte
	if info.Size() < t.offset {
		if rotated, err = readFrom(t.file.Name()+".1", t.offset); err != nil {
			return nil, err
		}
		t.offset = 0
	}
	text, err := io.ReadAll(io.NewSectionReader(t.file, t.offset, math.MaxInt64-t.offset))
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	t.offset += int64(len(text))
	return append(rotated, text...), err
}

func readFrom(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.NewSectionReader(file, offset, math.MaxInt64-offset))
	return text, errors.Join(err, file.Close())
}

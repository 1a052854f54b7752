package member

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
)

// checkTears fails for damage that etcd's reader takes for a write torn by a crash. That reader
// ends the log there without a word, though what follows may have been acknowledged.
func checkTears(dir string) error {
	names, err := fileutil.ReadDir(dir, fileutil.WithExt(".wal"))
	if err != nil {
		return err
	}
	for i, name := range names {
		if err := checkTear(filepath.Join(dir, name), i == len(names)-1); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func checkTear(segment string, last bool) (err error) {
	file, err := os.Open(segment)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	decoder := wal.NewDecoder(fileutil.NewFileReader(file))
	for err == nil {
		var record walpb.Record
		if err = decoder.Decode(&record); err == nil && record.GetType() == wal.CrcType {
			decoder.UpdateCRC(record.GetCrc())
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case !errors.Is(err, io.ErrUnexpectedEOF):
		return err
	case !last:
		// A segment is synced before the next one begins.
		return fmt.Errorf("it breaks off at byte %d, though another follows", decoder.LastOffset())
	}
	// A record's length never spans two sectors, so a crash leaves it true or zero. The eighth byte counts padding.
	var length [8]byte
	if _, err := file.ReadAt(length[:7], decoder.LastOffset()); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if binary.LittleEndian.Uint64(length[:]) > math.MaxInt32 {
		return fmt.Errorf("the record at byte %d is longer than any can be", decoder.LastOffset())
	}
	return nil
}

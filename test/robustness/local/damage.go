package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/test/robustness"
)

// Files in a data directory, as patterns.
const (
	database = "member/snap/db"
	logFiles = "member/wal/*.wal"
)

// breakDatabase overwrites both of bbolt's meta pages.
func breakDatabase(dataDir string) error {
	return overwrite(filepath.Join(dataDir, database), 0, bytes.Repeat([]byte{0xff}, 2*os.Getpagesize()))
}

// plant stores a value that no client reads, and returns it once the member has committed it to its
// database. Until then a restart would repair it from the log.
func (s Shard) plant(ctx context.Context, m status.Member) ([]byte, error) {
	canary, later := []byte(rand.Text()), []byte(rand.Text())
	// A later commit's pages show that the one before is complete.
	for i, value := range [][]byte{canary, later} {
		if err := robustness.Await(ctx, func(ctx context.Context) error { return s.Put(ctx, fmt.Sprint("canary-", i), value) }); err != nil {
			return nil, err
		}
		if err := robustness.Await(ctx, func(context.Context) error {
			data, err := os.ReadFile(filepath.Join(m.DataDir, database))
			if err == nil && !bytes.Contains(data, value) {
				err = fmt.Errorf("a write has not reached the database of %s", m.Name)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return canary, nil
}

// alter changes the first byte of every copy of value in the files. The log has checksums, so etcd
// crashes on it; the database has none.
func alter(pattern string, value []byte) error {
	files, err := filepath.Glob(pattern)
	if err != nil {
		return err
	}
	var found bool
	for _, file := range files {
		data, err := os.ReadFile(file)
		for at := bytes.Index(data, value); err == nil && at >= 0; at = bytes.Index(data, value) {
			data[at], found = '!', true
			err = overwrite(file, at, data[at:at+1])
		}
		if err != nil {
			return err
		}
	}
	if !found {
		return fmt.Errorf("the value to alter is not in %s", pattern)
	}
	return nil
}

func overwrite(path string, at int, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, int64(at))
	return errors.Join(err, file.Close())
}

const setAside = ".set-aside-*"

// hasSetAside returns nil if a database lies beside the member's data directory.
func hasSetAside(m status.Member) error {
	found, err := filepath.Glob(filepath.Join(m.DataDir+setAside, database))
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("no data of %s is set aside", m.Name)
	}
	return err
}

func clearSetAside(m status.Member) error {
	dirs, err := filepath.Glob(m.DataDir + setAside)
	for _, dir := range dirs {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

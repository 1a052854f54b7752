package member

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// labelFile lies in a data directory, and repeats the identity that its database has or is about
// to get. Finding the key itself would take a pass over the whole database.
const labelFile = "identity.json"

func writeLabel(dataDir string, identity record.Identity) error {
	data, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dataDir, labelFile), data)
}

// label is nil for data that someone else has put there.
func (m Member) label() *record.Identity { return readLabel(m.DataDir()) }

func readLabel(dataDir string) (identity *record.Identity) {
	data, err := os.ReadFile(filepath.Join(dataDir, labelFile))
	if err != nil || json.Unmarshal(data, &identity) != nil {
		return nil
	}
	return identity
}

// logSegment returns a file of the write-ahead log, by which etcd too tells that it has data, or
// nothing. A fresh volume's lost+found does not count.
func (m Member) logSegment() (string, error) {
	dir := logDir(m.DataDir())
	entries, err := os.ReadDir(dir)
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".wal" }); i >= 0 {
		return filepath.Join(dir, entries[i].Name()), nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return "", err
}

func logDir(dataDir string) string { return filepath.Join(dataDir, "member", "wal") }

func databaseFile(dataDir string) string { return filepath.Join(dataDir, "member", "snap", "db") }

func (m Member) checkWritable() error {
	probe, err := os.CreateTemp(m.Volume, ".probe-*")
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("user %d cannot write to the volume of %s at %s; %w", os.Getuid(), m.Name, m.Volume, ErrReadOnly)
	}
	if err != nil {
		return fmt.Errorf("write to the volume of %s: %w", m.Name, err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// clearDataDir makes way for a new data directory. etcd cannot start on what lies there,
// but a person may yet want it.
func (m Member) clearDataDir() error {
	entries, err := os.ReadDir(m.DataDir())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != labelFile }):
		return os.RemoveAll(m.DataDir())
	}
	return m.setAsideDataDir()
}

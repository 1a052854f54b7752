package objstore

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

const chunkSize = 1 << 20

// draft is a file that is being written under a temporary name.
type draft struct {
	root *os.Root
	file *os.File
	name string
}

func (d directory) Put(ctx context.Context, name string, from io.Reader) error {
	if err := checkName(name); err != nil {
		return err
	}
	_, err := os.Lstat(d.path)
	isNew := absent(err)
	if err = d.put(ctx, name, from); err != nil && isNew {
		d.removeIfEmpty()
	}
	return failure("write", d.at, name, err)
}

func (d directory) put(ctx context.Context, name string, from io.Reader) error {
	dir := path.Dir(name)
	temp, err := d.begin(dir)
	// A Delete takes away the directories that are empty, as ours are until the file is in them.
	for retries := 20; errors.Is(err, fs.ErrNotExist) && retries > 0; retries-- {
		temp, err = d.begin(dir)
	}
	if err != nil {
		return explainDisk(err)
	}
	defer func() { _ = temp.root.Close() }()

	if err = temp.copy(ctx, from); err == nil {
		err = explainDisk(temp.publish(name, d.fileMode))
	}
	if err != nil {
		_ = temp.file.Close()
		_ = temp.root.Remove(temp.name)
		prune(temp.root, dir)
	}
	return err
}

func (d directory) begin(dir string) (draft, error) {
	if err := d.create(); err != nil {
		return draft{}, err
	}
	root, err := d.root()
	if err != nil {
		return draft{}, err
	}
	temp := draft{root: root, name: path.Join(dir, ".partial-"+rand.Text())}
	if err = d.makeDirs(root, dir); err == nil {
		temp.file, err = root.OpenFile(temp.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.fileMode)
	}
	if err != nil {
		_ = root.Close()
	}
	return temp, err
}

// create makes the store's own directory, from the mount or the nearest directory that exists.
func (d directory) create() error {
	base := d.mount
	for above := d.path; base == ""; above = filepath.Dir(above) {
		if _, err := os.Stat(above); !errors.Is(err, fs.ErrNotExist) || above == filepath.Dir(above) {
			base = above
		}
	}
	below, err := filepath.Rel(base, d.path)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(base + "/.")
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return d.makeDirs(root, below)
}

// makeDirs is a MkdirAll that survives a power cut and ignores the umask.
func (d directory) makeDirs(root *os.Root, dir string) error {
	if dir == "." {
		return nil
	}
	if err := d.makeDirs(root, path.Dir(dir)); err != nil {
		return err
	}
	err := root.Mkdir(dir, d.dirMode)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// Some shares have no modes. The inherited setgid bit is what hands fsGroup down.
	if info, err := root.Stat(dir); err == nil && info.Mode().Perm() != d.dirMode {
		_ = root.Chmod(dir, d.dirMode|info.Mode()&fs.ModeSetgid)
	}
	return syncDir(root, path.Dir(dir))
}

func (t draft) copy(ctx context.Context, from io.Reader) error {
	buffer := make([]byte, chunkSize)
	for offset := int64(0); ; offset += chunkSize {
		n, ended, err := fill(ctx, buffer, from)
		if err != nil {
			return err
		}
		if _, err := t.file.Write(buffer[:n]); err != nil || ended {
			return explainDisk(err)
		}
		startWriteback(t.file, offset, chunkSize)
	}
}

func (t draft) publish(name string, mode fs.FileMode) error {
	_ = t.file.Chmod(mode) // as in makeDirs
	if err := errors.Join(t.file.Sync(), t.file.Close()); err != nil {
		return err
	}
	if err := t.root.Rename(t.name, name); err != nil {
		return err
	}
	return syncDir(t.root, path.Dir(name))
}

func syncDir(root *os.Root, name string) error {
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	// Some network file systems cannot flush a directory.
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

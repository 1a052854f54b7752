package objstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/shardplane/shardplane/internal/backup/location"
)

// directory is a store of files. Every name is resolved through an os.Root, so none can leave it.
type directory struct {
	at   location.Location
	path string // absolute
	// mount, if set, is the volume that path lies in, and must not leave by a link either.
	mount             string
	fileMode, dirMode fs.FileMode
}

func openDirectory(l location.Location) (Store, error) {
	if l.Path == "" {
		return nil, errors.New("no location is given")
	}
	absolute, err := l.Absolute()
	if err != nil {
		return nil, err
	}
	return directory{at: l, path: absolute.Path, fileMode: 0o600, dirMode: 0o700}, nil
}

func (d directory) root() (*os.Root, error) {
	// With the dot, a FIFO in the directory's place is an error and not a wait.
	if d.mount == "" {
		return os.OpenRoot(d.path + "/.")
	}
	mount, err := os.OpenRoot(d.mount)
	if err != nil {
		return nil, err
	}
	defer func() { _ = mount.Close() }()
	if info, err := mount.Stat(d.inMount()); err == nil && !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	return mount.OpenRoot(d.inMount())
}

func (d directory) inMount() string { return path.Join(".", d.at.Path) }

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (d directory) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := checkName(name); name != "" && err != nil {
		return nil, err
	}
	explain := func(err error) error { return failure("read", d.at, name, err) }
	if ctx.Err() != nil {
		return nil, explain(context.Cause(ctx))
	}
	file, err := d.open(name)
	if absent(err) {
		err = errAbsent
	}
	if err != nil {
		return nil, explain(err)
	}
	return body{ctx, file, explain, func() {}}, nil
}

func (d directory) open(name string) (*os.File, error) {
	var root *os.Root
	var err error
	switch {
	case name != "":
		root, err = d.root()
	case d.mount != "":
		name = d.inMount()
		root, err = os.OpenRoot(d.mount)
	default:
		// The user named this very file, so a link in its place is theirs to follow.
		return openRegular(d.path, os.Stat, os.OpenFile)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	return openRegular(name, root.Stat, root.OpenFile)
}

// openRegular looks first, because opening a device can act on it, and again after, in case the
// file was replaced in between.
func openRegular(
	name string, stat func(string) (fs.FileInfo, error), open func(string, int, fs.FileMode) (*os.File, error),
) (*os.File, error) {
	if err := checkRegular(stat(name)); err != nil {
		return nil, err
	}
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := checkRegular(file.Stat()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func checkRegular(info fs.FileInfo, err error) error {
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errAbsent
	case !info.Mode().IsRegular():
		return errors.New("it is a pipe, a socket or a device; copy its content to a regular file first")
	}
	return nil
}

func (d directory) List(ctx context.Context) ([]Object, error) {
	root, err := d.root()
	if absent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, failure("list", d.at, "", err)
	}
	defer func() { _ = root.Close() }()

	var objects []Object
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && entry.Name() == Unlisted {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				objects = append(objects, Object{Name: name, Size: info.Size()})
			}
		}
		// Others may delete meanwhile, and the top of a file system has a directory for root alone.
		if err != nil && !absent(err) && (name != "lost+found" || !errors.Is(err, fs.ErrPermission)) {
			return err
		}
		return context.Cause(ctx)
	})
	if err != nil {
		return nil, failure("list", d.at, "", err)
	}
	return sorted(objects), nil
}

func (d directory) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return failure("delete", d.at, name, context.Cause(ctx))
	}
	root, err := d.root()
	if err == nil {
		defer func() { _ = root.Close() }()
		err = remove(root, name)
	}
	if err != nil && !absent(err) {
		return failure("delete", d.at, name, explainDisk(err))
	}
	if root != nil {
		prune(root, path.Dir(name))
		d.removeIfEmpty()
	}
	return nil
}

// remove takes a directory for a missing object, as Get does.
func remove(root *os.Root, name string) error {
	if info, err := root.Lstat(name); err != nil || info.IsDir() {
		return err
	}
	return root.Remove(name)
}

// prune removes dir and those above it while they are empty.
func prune(root *os.Root, dir string) {
	for ; dir != "."; dir = path.Dir(dir) {
		info, err := root.Lstat(dir)
		if !absent(err) && (err != nil || !info.IsDir() || root.Remove(dir) != nil) {
			return
		}
	}
}

func (d directory) removeIfEmpty() {
	if d.path != filepath.Clean(d.mount) {
		// Not os.Remove, which would take away a link to the directory.
		_ = syscall.Rmdir(d.path)
	}
}

func explainDisk(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("the disk is full or a limit is reached (%w); free some space or use a larger one", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; use a directory that user %d can write to", err, os.Getuid())
	}
	return err
}

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Mount is one call of mount(2).
type Mount struct {
	Source, Target, Type, Options string
	Flags                         uintptr
}

// Tmpfs hides target behind an empty directory with the given octal mode.
func Tmpfs(target, mode string) Mount {
	return Mount{Target: target, Type: "tmpfs", Options: "mode=" + mode}
}

// Bind shows source at target.
func Bind(source, target string) Mount {
	return Mount{Source: source, Target: target, Flags: unix.MS_BIND}
}

// Apply mounts in order. A target that is missing is made as a directory.
func Apply(mounts ...Mount) error {
	for _, m := range mounts {
		if _, err := os.Lstat(m.Target); errors.Is(err, fs.ErrNotExist) {
			if err := os.MkdirAll(m.Target, 0o755); err != nil {
				return err
			}
		}
		if err := unix.Mount(cmp.Or(m.Source, m.Type), m.Target, m.Type, m.Flags, m.Options); err != nil {
			return fmt.Errorf("mount %s: %w", m.Target, err)
		}
	}
	return nil
}

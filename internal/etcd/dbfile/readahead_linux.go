package dbfile

import (
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// readAhead precedes a pass over all keys. bbolt tells the kernel to read one page at a time, which
// is several times slower for a file that is not cached.
func readAhead(tx *bbolt.Tx) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), unix.MADV_NORMAL) // it is only advice
}

package objstore

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback lets the disk work while the rest is produced. Else the last fsync has it all to
// do, and holds up an etcd on the same disk. That fsync reports any error.
func startWriteback(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

//go:build !linux

package objstore

import "os"

// startWriteback does nothing, as only Linux can start a flush without waiting for it.
func startWriteback(*os.File, int64, int64) {}

//go:build !linux

package dbfile

import "go.etcd.io/bbolt"

func readAhead(*bbolt.Tx) {}

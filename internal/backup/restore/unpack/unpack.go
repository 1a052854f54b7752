// Package unpack finds an etcd database in a file as people have it: encrypted, compressed, or in an archive.
//
// It goes by contents alone. A name from an archive is only ever quoted in an error.
package unpack

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
)

// Snapshot copies the one snapshot or database that from holds. What it wrote counts only if it returns nil.
// A zip archive lies in the directory scratch meanwhile, because its index is at its end.
func Snapshot(to io.Writer, from io.Reader, identities []age.Identity, scratch string) error {
	source := &source{from: from}
	err := seal.Read(source, identities, func(contents io.Reader) error {
		in, head, err := peek(source.limit(contents, new(int64)))
		switch {
		case err != nil:
		case dbfile.BeginsDatabase(head):
			_, err = io.Copy(to, in)
		case isZip(head):
			err = (&search{to: to, source: source}).inZip(in, scratch)
		case isTar(head):
			err = (&search{to: to, source: source}).inTar(in)
		default:
			err = notASnapshot(head)
		}
		return err
	})
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("it is truncated (%w); copy it again", err)
	}
	return err
}

// headBytes is enough to tell every format by. It is a header of tar.
const headBytes = 512

// peek returns the start of a stream, and a reader that still has it.
func peek(from io.Reader) (*bufio.Reader, []byte, error) {
	in := bufio.NewReader(from)
	head, err := in.Peek(headBytes)
	if err == io.EOF {
		err = nil
	}
	return in, head, err
}

package unpack

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/shardplane/shardplane/internal/etcd/dbfile"
)

// maxEntries bounds the work on an archive of many empty files.
const maxEntries = 10_000

var errTooMany = fmt.Errorf("the archive has more than %d entries; unpack it yourself, and give the snapshot", maxEntries)

// search looks through one archive, and copies the first database in it.
type search struct {
	to     io.Writer
	source *source
	// unpacked is of all files together. Those of a tar can be sparse, and those of a zip can overlap.
	unpacked          int64
	snapshots, others []string
	// mistaken is about a file that may have been meant as the snapshot.
	mistaken error
}

func (s *search) inTar(from io.Reader) error {
	archive := tar.NewReader(from)
	for range maxEntries + 1 {
		header, err := archive.Next()
		switch {
		case err == io.EOF: //nolint:errorlint // only the bare EOF is the end
			_, err = io.Copy(io.Discard, from) // the checksum of a compressed stream follows
			return cmp.Or(err, s.verdict())
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return fmt.Errorf("read the tar archive: %w", err)
		case header.FileInfo().Mode().IsRegular():
			if err := s.look(header.Name, archive); err != nil {
				return err
			}
		}
	}
	return errTooMany
}

func (s *search) inZip(from io.Reader, scratch string) error {
	spool, err := os.CreateTemp(scratch, "source-*.zip")
	if err != nil {
		return err
	}
	defer func() { _, _ = spool.Close(), os.Remove(spool.Name()) }() // the caller deletes what is left
	size, err := io.Copy(spool, from)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(spool, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return fmt.Errorf("it is a zip archive that is truncated or damaged (%w); copy it again", err)
	}
	if len(archive.File) > maxEntries {
		return errTooMany
	}
	for _, file := range archive.File {
		if err := s.lookInZip(file); err != nil {
			return err
		}
	}
	return s.verdict()
}

func (s *search) lookInZip(file *zip.File) error {
	const encryptedFlag = 1
	switch {
	case !file.Mode().IsRegular():
		return nil
	case file.Flags&encryptedFlag != 0:
		return errors.New("it is a zip archive with a password; " + unpackFirst)
	case file.UncompressedSize64 > uint64(s.source.allowance()):
		return errTooLarge
	}
	contents, err := file.Open()
	if err != nil {
		return fmt.Errorf("open %.80q in the archive: %w; %s", file.Name, err, unpackFirst)
	}
	defer func() { _ = contents.Close() }() // it was only read
	return s.look(file.Name, contents)
}

func (s *search) look(name string, contents io.Reader) error {
	name = fmt.Sprintf("%.80q", name)
	in, head, err := peek(s.source.limit(contents, &s.unpacked))
	switch {
	case err != nil:
	case !dbfile.BeginsDatabase(head):
		if s.others = append(s.others, name); len(s.others) == 1 {
			s.mistaken = notASnapshot(head)
		}
	default:
		if s.snapshots = append(s.snapshots, name); len(s.snapshots) == 1 {
			_, err = io.Copy(s.to, in)
		}
	}
	if err != nil {
		return fmt.Errorf("unpack %s: %w", name, err)
	}
	return nil
}

func (s *search) verdict() error {
	switch {
	case len(s.snapshots) == 1:
		return nil
	case len(s.snapshots) > 1:
		return fmt.Errorf("the archive holds %d snapshots, %s; unpack it, and give one", len(s.snapshots), some(s.snapshots))
	case len(s.others) == 0:
		return errors.New("the archive holds no snapshot, nor any other file; give one that does")
	case len(s.others) == 1:
		return fmt.Errorf("the archive holds no snapshot, only %s: %w", s.others[0], s.mistaken)
	}
	return fmt.Errorf("the archive holds no snapshot, only %s; if one of those is a packed snapshot, unpack it and give that", some(s.others))
}

func some(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

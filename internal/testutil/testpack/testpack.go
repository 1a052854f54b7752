// Package testpack makes the archives that snapshots come in.
package testpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

// Files are contents by name.
type Files map[string][]byte

// Zip returns an archive of the files, deflated as k3s' are.
func (f Files) Zip(t testing.TB) []byte {
	g, out := NewWithT(t), new(bytes.Buffer)
	archive := zip.NewWriter(out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		file, err := archive.Create(name)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(file.Write(f[name])).To(Equal(len(f[name])))
	}
	g.Expect(archive.Close()).To(Succeed())
	return out.Bytes()
}

// Tar returns an archive of the files.
func (f Files) Tar(t testing.TB) []byte {
	g, out := NewWithT(t), new(bytes.Buffer)
	archive := tar.NewWriter(out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		g.Expect(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(f[name]))})).To(Succeed())
		g.Expect(archive.Write(f[name])).To(Equal(len(f[name])))
	}
	g.Expect(archive.Close()).To(Succeed())
	return out.Bytes()
}

// Gzip compresses data.
func Gzip(t testing.TB, data []byte) []byte {
	g, out := NewWithT(t), new(bytes.Buffer)
	compressor := gzip.NewWriter(out)
	g.Expect(compressor.Write(data)).To(Equal(len(data)))
	g.Expect(compressor.Close()).To(Succeed())
	return out.Bytes()
}

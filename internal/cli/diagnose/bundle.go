// Package diagnose writes a support bundle: what someone else needs to see of a plane, and no secret.
//
// No Secret and no key file is ever added. What a user may have put elsewhere is taken out of each
// object by its place, and out of all text by its value or its form.
package diagnose

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// MaxLogBytes is how much of the end of each log is kept.
const MaxLogBytes = 1 << 20

// Bundle collects files. The zero value is usable.
type Bundle struct {
	files   map[string][]byte
	missing bytes.Buffer
	// hidden are the values that were taken out of objects, which a log may repeat.
	hidden []string
	// flags are the names of those that the spec sets.
	flags []string
}

// Add keeps a file, or notes why there is none. A bundle is wanted most when much is broken.
func (b *Bundle) Add(name string, text []byte, failure error) {
	if failure != nil {
		fmt.Fprintf(&b.missing, "%s: %v\n", name, failure)
		return
	}
	if b.files == nil {
		b.files = map[string][]byte{}
	}
	b.files[name] = text
}

// AddLog is Add for the end of a log, without audit events, which may hold any object.
func (b *Bundle) AddLog(name string, log []byte, failure error) {
	if len(log) > MaxLogBytes {
		_, log, _ = bytes.Cut(log[len(log)-MaxLogBytes:], []byte("\n"))
	}
	var kept []byte
	for line := range bytes.Lines(log) {
		if !bytes.Contains(line, []byte(`"audit.k8s.io/`)) {
			kept = append(kept, line...)
		}
	}
	b.Add("logs/"+name+".log", kept, failure)
}

// AddYAML is Add for a value, without patches and the values of flags and others' annotations.
// Add the plane before its pods, and put those through HidePod.
func AddYAML[T any](b *Bundle, name string, value T, failure error) {
	var document yaml.Node
	var text bytes.Buffer
	plain, err := kubeyaml.Marshal(value)
	if err = errors.Join(failure, err, yaml.Unmarshal(plain, &document)); err == nil {
		b.hideFields(&document)
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		err = errors.Join(encoder.Encode(&document), encoder.Close())
	}
	b.Add(name+".yaml", text.Bytes(), err)
}

// Missing has a line for each file that could not be had.
func (b *Bundle) Missing() string { return string(b.scrub(b.missing.Bytes())) }

// Write writes a .tar.gz, with all files in the directory dir.
func (b *Bundle) Write(w io.Writer, dir string) error {
	if b.missing.Len() > 0 {
		b.Add("missing.txt", b.missing.Bytes(), nil)
	}
	zipper := gzip.NewWriter(w)
	archive := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		text := b.scrub(b.files[name])
		if err := archive.WriteHeader(&tar.Header{Name: dir + "/" + name, Mode: 0o600, Size: int64(len(text)), ModTime: time.Now()}); err != nil {
			return err
		}
		if _, err := archive.Write(text); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipper.Close())
}

package archive

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// entry leaves out owners and times, so that they cannot differ between builds.
type entry struct {
	kind   byte
	mode   int64
	target string
	data   []byte
}

// tree is the file system of an image, by absolute path.
type tree struct {
	architecture string
	entries      map[string]entry
}

func newTree() *tree {
	return &tree{entries: map[string]entry{"/tmp": {kind: tar.TypeDir, mode: 0o1777}}}
}

func (t *tree) add(name string, e entry) {
	t.entries[name] = e
	for dir := path.Dir(name); dir != "/" && dir != "."; dir = path.Dir(dir) {
		if _, found := t.entries[dir]; !found {
			t.entries[dir] = entry{kind: tar.TypeDir, mode: 0o755}
		}
	}
}

func (t *tree) addLink(name, target string) {
	t.add(name, entry{kind: tar.TypeSymlink, mode: 0o777, target: target})
}

func (t *tree) addProgram(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	program, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("%s is not a Linux program; build it with GOOS=linux: %w", file, err)
	}
	dynamic, err := needsLibraries(program)
	if err != nil {
		return fmt.Errorf("read %s: %w", file, err)
	}
	architecture, known := architectures[program.Machine]
	switch {
	case dynamic:
		return fmt.Errorf("%s needs shared libraries; build it with CGO_ENABLED=0", file)
	case !known:
		return fmt.Errorf("%s is for %s; only amd64 and arm64 are supported", file, program.Machine)
	case t.architecture != "" && t.architecture != architecture:
		return fmt.Errorf("%s is for %s, the other programs for %s", file, architecture, t.architecture)
	}
	t.architecture = architecture
	t.add(path.Join(BinDir, filepath.Base(file)), entry{kind: tar.TypeReg, mode: 0o755, data: data})
	return t.addLoader(program)
}

// needsLibraries reads segments, as the kernel does. Package elf would read
// sections, which conda-forge's build tools leave damaged.
func needsLibraries(program *elf.File) (bool, error) {
	for _, segment := range program.Progs {
		if segment.Type != elf.PT_DYNAMIC {
			continue
		}
		entries := make([]elf.Dyn64, int(segment.Filesz)/binary.Size(elf.Dyn64{}))
		if err := binary.Read(segment.Open(), program.ByteOrder, entries); err != nil {
			return false, err
		}
		return slices.ContainsFunc(entries, func(e elf.Dyn64) bool { return elf.DynTag(e.Tag) == elf.DT_NEEDED }), nil
	}
	return false, nil
}

// addLoader copies this machine's ELF loader if the program names it, as a
// position-independent program does even when it uses no library.
func (t *tree) addLoader(program *elf.File) error {
	for _, segment := range program.Progs {
		if segment.Type != elf.PT_INTERP {
			continue
		}
		raw, err := io.ReadAll(segment.Open())
		if err != nil {
			return err
		}
		loader := strings.TrimRight(string(raw), "\x00")
		data, err := os.ReadFile(loader)
		if err != nil {
			return fmt.Errorf("read the ELF loader: %w", err)
		}
		t.add(loader, entry{kind: tar.TypeReg, mode: 0o755, data: data})
	}
	return nil
}

func (t *tree) tar() ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		e := t.entries[name]
		if err := w.WriteHeader(&tar.Header{
			Name:     strings.TrimPrefix(name, "/"),
			Typeflag: e.kind,
			Mode:     e.mode,
			Linkname: e.target,
			Size:     int64(len(e.data)),
		}); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

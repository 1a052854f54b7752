package install

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/shardplane/shardplane/hack/image/archive"
)

// layered is an image with a further layer, for programs that need shared libraries.
type layered struct {
	base  archive.Image
	layer v1.Layer
}

func (l layered) Write(path string) error {
	tag, err := name.NewTag(l.base.Name)
	if err != nil {
		return err
	}
	basePath := path + ".base"
	if err := l.base.Write(basePath); err != nil {
		return err
	}
	defer func() { _ = os.Remove(basePath) }()
	image, err := tarball.ImageFromPath(basePath, &tag)
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, l.layer); err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, image)
}

// contents are those of a layer, by absolute path.
type contents struct {
	// programs of this machine keep their paths, and bring their libraries.
	programs []string
	// copies maps a path to a file of this machine, and texts to what it holds.
	copies, texts map[string]string
	links         map[string]string
	// setuid is one of the copies.
	setuid string
}

// library finds the files in the output of ldd(1).
var library = regexp.MustCompile(`(/\S+) \(0x`)

func (c contents) layer(ctx context.Context) (v1.Layer, error) {
	files, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(files[path]))}
		if path == c.setuid {
			header.Mode |= 0o4000
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(files[path]); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(c.links)) {
		if err := w.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Typeflag: tar.TypeSymlink, Linkname: c.links[path]}); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return static.NewLayer(out.Bytes(), types.DockerUncompressedLayer), nil
}

func (c contents) read(ctx context.Context) (files map[string][]byte, err error) {
	copies := map[string]string{}
	maps.Copy(copies, c.copies)
	if len(c.programs) > 0 {
		needs, err := exec.CommandContext(ctx, "ldd", c.programs...).Output()
		if err != nil {
			return nil, fmt.Errorf("list the libraries of %s: %w", c.programs[0], err)
		}
		for _, match := range library.FindAllStringSubmatch(string(needs), -1) {
			copies[match[1]] = match[1]
		}
	}
	for _, program := range c.programs {
		copies[program] = program
	}
	files = map[string][]byte{}
	for path, source := range copies {
		if files[path], err = os.ReadFile(source); err != nil {
			return nil, err
		}
	}
	for path, text := range c.texts {
		files[path] = []byte(text)
	}
	return files, nil
}

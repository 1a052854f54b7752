package install

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"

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

// library finds the files in the output of ldd(1).
var library = regexp.MustCompile(`(/\S+) \(0x`)

// iptablesLayer holds this machine's iptables, so that kube-proxy and the worker's own rules use one backend.
func iptablesLayer(ctx context.Context) (v1.Layer, error) {
	program, err := filepath.EvalSymlinks("/usr/sbin/iptables")
	if err != nil {
		return nil, err
	}
	files, err := filepath.Glob("/usr/lib/*/xtables/*.so")
	if err != nil {
		return nil, err
	}
	files = append(files, program)
	needs, err := exec.CommandContext(ctx, "ldd", files...).Output()
	if err != nil {
		return nil, fmt.Errorf("list its libraries: %w", err)
	}
	for _, match := range library.FindAllStringSubmatch(string(needs), -1) {
		files = append(files, match[1])
	}
	slices.Sort(files)

	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, file := range slices.Compact(files) {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		if err := w.WriteHeader(&tar.Header{Name: file[1:], Mode: 0o755, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(data); err != nil {
			return nil, err
		}
	}
	for _, command := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"} {
		if err := w.WriteHeader(&tar.Header{Name: path.Join(archive.BinDir[1:], command), Typeflag: tar.TypeSymlink, Linkname: program}); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return static.NewLayer(out.Bytes(), types.DockerUncompressedLayer), nil
}

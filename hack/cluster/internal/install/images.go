package install

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/image/archive"
)

// busyboxImage carries the version that Debian 12 ships.
const busyboxImage = "docker.io/library/busybox:1.35.0"

// coreDNSImage is the name that hosted planes ask for. It holds layout.CoreDNSVersion all the same.
const coreDNSImage = "registry.k8s.io/coredns/coredns:v1.12.1"

// Image can be stored as a tarball.
type Image interface{ Write(path string) error }

// Images describes what every node has from the start. Those named after upstream's Kubernetes
// and etcd run as root and, like them, need the pod to name its command.
func Images(ctx context.Context, c layout.Cluster) ([]Image, error) {
	links, err := applets(ctx)
	if err != nil {
		return nil, err
	}
	images := []Image{
		archive.Image{Name: busyboxImage, Programs: []string{busybox}, Links: links, Cmd: []string{"sh"}},
		archive.Image{Name: layout.PauseImage, Programs: []string{busybox}, User: "65535:65535", Entrypoint: []string{"busybox", "sleep", "inf"}},
		archive.Image{Name: layout.CoreDNSImage, Programs: []string{c.Conda("coredns")}},
	}
	for _, version := range etcdVersions {
		images = append(images, archive.Image{Name: "registry.k8s.io/etcd:v" + version, Programs: []string{c.Etcd(version)}})
	}
	images = append(images, controlPlane(c.Home, layout.KubernetesVersion)...)
	if !c.WithWorker {
		return images, nil
	}
	more, err := addOns(ctx, c.Home)
	return slices.Concat(images, controlPlane(c.Home, layout.FormerKubernetesVersion), more), err
}

func kubernetesImage(home layout.Home, version, program string) archive.Image {
	return archive.Image{Name: "registry.k8s.io/" + program + ":v" + version, Programs: []string{home.Kubernetes(version, program)}}
}

func controlPlane(home layout.Home, version string) (images []Image) {
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		images = append(images, kubernetesImage(home, version, program))
	}
	return images
}

func addOns(ctx context.Context, home layout.Home) ([]Image, error) {
	server := func(name, program string) archive.Image {
		return archive.Image{Name: name, Programs: []string{program}, User: "65532:65532", Entrypoint: []string{filepath.Base(program)}}
	}
	images := []Image{server(coreDNSImage, home.Conda("coredns"))}
	for _, part := range konnectivityParts {
		images = append(images, server("registry.k8s.io/kas-network-proxy/proxy-"+part+":v"+layout.KonnectivityVersion, home.Konnectivity(part)))
	}
	layer, err := iptablesLayer(ctx)
	if err != nil {
		return nil, fmt.Errorf("pack iptables: %w", err)
	}
	for _, version := range layout.KubernetesVersions {
		images = append(images, layered{kubernetesImage(home, version, "kube-proxy"), layer})
	}
	return images, nil
}

// applets are the links by which busybox has its commands.
func applets(ctx context.Context) (map[string]string, error) {
	names, err := exec.CommandContext(ctx, busybox, "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("list the commands of busybox: %w", err)
	}
	links := map[string]string{}
	for name := range strings.FieldsSeq(string(names)) {
		links["/bin/"+name] = path.Join(archive.BinDir, "busybox")
	}
	return links, nil
}

// iptablesLayer holds this machine's iptables, so that kube-proxy and the worker's own rules use one backend.
func iptablesLayer(ctx context.Context) (v1.Layer, error) {
	program, err := filepath.EvalSymlinks("/usr/sbin/iptables")
	if err != nil {
		return nil, err
	}
	extensions, err := filepath.Glob("/usr/lib/*/xtables/*.so")
	if err != nil {
		return nil, err
	}
	links := map[string]string{}
	for _, command := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"} {
		links[path.Join(archive.BinDir, command)] = program
	}
	return contents{programs: append([]string{program}, extensions...), links: links}.layer(ctx)
}

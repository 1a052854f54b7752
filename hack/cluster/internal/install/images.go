package install

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"strings"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/image/archive"
)

// busyboxImage carries the version that Debian 12 ships.
const busyboxImage = "docker.io/library/busybox:1.35.0"

// Images describes what every node has from the start. Those named after upstream's
// run as root and, like them, need the pod to name its command.
func Images(ctx context.Context, home layout.Home) ([]archive.Image, error) {
	applets, err := exec.CommandContext(ctx, busybox, "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("list the commands of busybox: %w", err)
	}
	links := map[string]string{}
	for applet := range strings.FieldsSeq(string(applets)) {
		links["/bin/"+applet] = path.Join(archive.BinDir, "busybox")
	}
	images := []archive.Image{
		{Name: busyboxImage, Programs: []string{busybox}, Links: links, Cmd: []string{"sh"}},
		{Name: layout.PauseImage, Programs: []string{busybox}, User: "65535:65535", Entrypoint: []string{"busybox", "sleep", "inf"}},
		{Name: layout.CoreDNSImage, Programs: []string{home.Conda("coredns")}},
	}
	for _, version := range etcdVersions {
		images = append(images, archive.Image{Name: "registry.k8s.io/etcd:" + version + "-0", Programs: []string{home.Etcd(version)}})
	}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		images = append(images, archive.Image{
			Name:     "registry.k8s.io/" + program + ":v" + layout.KubernetesVersion,
			Programs: []string{home.Conda(program)},
		})
	}
	return images, nil
}

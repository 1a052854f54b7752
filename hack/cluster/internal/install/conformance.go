package install

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/image/archive"
)

// testImages is where the conformance tests of layout.KubernetesVersion look for most of theirs.
const testImages = "registry.k8s.io/e2e-test-images/"

var toolPackages = []debianPackage{{"bind9-dnsutils", "/usr/bin/dig"}, {"curl", "/usr/bin/curl"}, {"netcat-openbsd", "/bin/nc.openbsd"}}

// accounts are those that upstream's agnhost has.
var accounts = map[string]string{
	"/etc/passwd": "root:x:0:0::/:/bin/sh\nuser-defined-in-image:x:1000:1000::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
	"/etc/group":  "root:x:0:\nuser-defined-in-image:x:1000:\ngroup-defined-in-image:x:50000:user-defined-in-image\nnobody:x:65534:\n",
}

// testImage is one image, under each of the names that the tests know it by.
type testImage struct {
	names []string
	base  archive.Image
	added contents
}

// PackConformanceImages writes dir/images. dir holds what hack/make/conformance.mk takes from Kubernetes' source.
func PackConformanceImages(ctx context.Context, home layout.Home, dir string) error {
	if err := errors.Join(fromDebian(ctx, nodePackages), fromDebian(ctx, toolPackages), kubernetes(ctx, home, false), buildEtcd(ctx, home, layout.EtcdVersion)); err != nil {
		return err
	}
	links, err := applets(ctx)
	if err != nil {
		return err
	}
	for _, image := range append(upstreamImages(home, dir), standIns()...) {
		layer, err := image.added.layer(ctx)
		if err != nil {
			return fmt.Errorf("pack %s: %w", image.names[0], err)
		}
		image.base.Programs, image.base.Links = append(image.base.Programs, busybox), links
		for _, image.base.Name = range image.names {
			file := strings.ReplaceAll(path.Base(image.base.Name), ":", "-") + ".tar"
			if err := (layered{image.base, layer}).Write(filepath.Join(dir, "images", file)); err != nil {
				return err
			}
		}
	}
	return nil
}

// upstreamImages have the programs of upstream's, on Debian's libraries.
func upstreamImages(home layout.Home, dir string) []testImage {
	built := func(name string) string { return filepath.Join(dir, name) }
	// The shell of busybox would prefer its own nc to the one that the tests are written for.
	tools := contents{
		programs: []string{"/usr/bin/bash", "/usr/bin/curl", "/usr/bin/dig", "/usr/bin/getent", "/usr/bin/nc.openbsd"},
		links:    map[string]string{"/bin/sh": "/usr/bin/bash", "/bin/bash": "/usr/bin/bash", "/bin/nc": "/usr/bin/nc.openbsd", "/agnhost-2": "agnhost"},
		texts:    accounts,
	}
	// In Debian's build it also drops variables with a hyphen in their names. So PATH leads to bash, while
	// /bin/sh stays for the test that knows its words.
	shell := contents{programs: []string{"/usr/bin/bash"}, links: map[string]string{"/usr/bin/sh": "bash"}, texts: accounts}
	agnhost := tools
	agnhost.copies = map[string]string{
		"/agnhost": built("agnhost"), "/coredns": home.Conda("coredns"),
		"/localhost.crt": built("localhost.crt"), "/localhost.key": built("localhost.key"),
	}
	nautilus := contents{copies: map[string]string{"/agnhost": built("agnhost"), "/data.json": built("data.json"), "/nautilus.jpg": built("nautilus.jpg")}}
	return []testImage{
		{[]string{testImages + "agnhost:2.56"}, archive.Image{Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"}}, agnhost},
		{[]string{testImages + "jessie-dnsutils:1.7"}, archive.Image{Cmd: []string{"sh"}}, tools},
		{[]string{testImages + "nautilus:1.7"}, archive.Image{Entrypoint: []string{"/agnhost"}, Cmd: []string{"test-webserver"}}, nautilus},
		{[]string{testImages + "busybox:1.37.0-1"}, archive.Image{Cmd: []string{"sh"}}, shell},
		{[]string{testImages + "nonewprivs:1.3"}, archive.Image{Cmd: []string{"/nnp"}}, contents{copies: map[string]string{"/nnp": built("nonewprivs")}, setuid: "/nnp"}},
		{[]string{testImages + "sample-apiserver:1.29.2"}, archive.Image{Programs: []string{built("sample-apiserver")}, Entrypoint: []string{"sample-apiserver"}}, contents{}},
		{[]string{"registry.k8s.io/etcd:3.6.4-0"}, archive.Image{Programs: []string{home.Etcd(layout.EtcdVersion)}}, contents{}},
	}
}

// standIns are busybox, where the tests need no more than a page on port 80, or a process that waits.
func standIns() []testImage {
	untilStopped := func(command string) archive.Image {
		return archive.Image{Cmd: []string{"sh", "-c", "trap 'exit 0' TERM INT; " + command + " & wait"}}
	}
	const pages = "/usr/local/apache2/htdocs"
	return []testImage{
		{
			[]string{testImages + "httpd:2.4.38-4", testImages + "httpd:2.4.39-4", testImages + "nginx:1.14-4", testImages + "nginx:1.15-4"},
			untilStopped("httpd -f -h " + pages), contents{texts: map[string]string{pages + "/index.html": "It works!\n"}},
		},
		{[]string{"registry.k8s.io/pause:3.10.1"}, untilStopped("sleep inf"), contents{}},
	}
}

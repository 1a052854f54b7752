// Package assets renders the nodes' configuration files and the cluster's add-ons.
package assets

import (
	"bytes"
	"embed"
	"io/fs"
	"net/netip"
	"path"
	"text/template"

	"github.com/shardplane/shardplane/hack/cluster/internal/volumes"
)

//go:embed addons.yaml containerd.toml node worker
var templates embed.FS

// NodeValues fill the templates of a machine.
type NodeValues struct {
	RunDir, Socket, PauseImage, ClientCA, Kubeconfig, Domain string
	DNS, IP                                                  netip.Addr
	Pods, AllPods                                            netip.Prefix
	// Worker picks the templates under worker/ instead of those under node/.
	Worker bool
	// Nodes has the addresses of the cluster's nodes by name.
	Nodes map[string]netip.Addr
}

// AddonValues fill addons.yaml.
type AddonValues struct {
	Domain, DNSImage, DNSNode, Provisioner string
	DNS                                    netip.Addr
	Classes                                []volumes.Class
}

// NodeFiles returns a node's configuration by file name.
func NodeFiles(values NodeValues) (map[string][]byte, error) {
	pattern := "node/*"
	if values.Worker {
		pattern = "worker/*"
	}
	names, err := fs.Glob(templates, pattern)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, name := range append(names, "containerd.toml") {
		if files[path.Base(name)], err = render(name, values); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Addons returns the manifests of DNS and storage.
func Addons(values AddonValues) ([]byte, error) { return render("addons.yaml", values) }

func render(name string, values any) ([]byte, error) {
	parsed, err := template.ParseFS(templates, name)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := parsed.Execute(&out, values); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

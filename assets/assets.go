// Package assets holds the YAML templates of everything that Shardplane runs, one folder a component.
//
// Each {{ … }} yields exactly one YAML value; package component says how.
package assets

import (
	"embed"
	"io/fs"
)

//go:embed */*.yaml */_*.tpl
var files embed.FS

// The folders. One may serve several components.
var (
	Etcd           = folder("etcd")
	KubeAPIServer  = folder("kube-apiserver")
	KubeController = folder("kube-controller")
	Backup         = folder("backup")
	Monitoring     = folder("monitoring")
	Mover          = folder("mover")
	Operator       = folder("operator")
	OperatorCommon = folder("operator-common")
	Entrance       = folder("entrance")
	Forwarder      = folder("forwarder")
	Egress         = folder("egress")

	ClusterAPIProvider = folder("cluster-api-provider")

	// These are for the hosted cluster.
	Join              = folder("hosted-join")
	KubeletConfig     = folder("hosted-kubelet-config")
	CoreDNS           = folder("hosted-coredns")
	KubeProxy         = folder("hosted-kube-proxy")
	KonnectivityAgent = folder("hosted-konnectivity")
	NodeRelay         = folder("hosted-relay")
)

func folder(name string) fs.FS {
	sub, err := fs.Sub(files, name)
	if err != nil {
		panic(err) // only a malformed name above can cause it
	}
	return sub
}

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
)

func folder(name string) fs.FS {
	sub, err := fs.Sub(files, name)
	if err != nil {
		panic(err) // only a malformed name above can cause it
	}
	return sub
}

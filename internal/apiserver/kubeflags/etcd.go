package kubeflags

import (
	"fmt"
	"strings"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
)

// Etcd is where a runtime has the shards, and the router's socket.
type Etcd struct {
	Endpoints func(shard.Shard) []string
	Socket    string
}

func (e Etcd) flags(p *plane.Plane, files etcdcluster.TLSFiles) []string {
	prefix := "--etcd-prefix=" + p.Record.KeyPrefix
	if p.Routed {
		return []string{"--etcd-servers=unix://" + e.Socket, prefix}
	}
	flags := []string{
		"--etcd-servers=" + strings.Join(e.Endpoints(p.Shards[0]), ","),
		prefix,
		"--etcd-cafile=" + files.CA,
		"--etcd-certfile=" + files.Cert,
		"--etcd-keyfile=" + files.Key,
	}
	if overrides := shard.Overrides(p.Shards, e.Endpoints); overrides != "" {
		flags = append(flags, "--etcd-servers-overrides="+overrides)
	}
	return flags
}

// Router returns the router's flags, none of which depends on the layout. The caller adds those for its
// probe and its metrics, and says where the plane is.
func Router(p *plane.Plane, pki credentials.Dir, etcd Etcd) []string {
	files := pki.APIServer(p).Etcd
	return []string{
		"--socket=" + etcd.Socket,
		fmt.Sprint("--servers=", p.Record.ServerSet()),
		"--cacert=" + files.CA,
		"--cert=" + files.Cert,
		"--key=" + files.Key,
	}
}

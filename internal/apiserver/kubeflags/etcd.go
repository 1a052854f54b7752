package kubeflags

import (
	"encoding/json"
	"strings"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/router"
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

// Router returns the router's flags. The caller adds those for its probe and its metrics.
func Router(p *plane.Plane, pki credentials.Dir, etcd Etcd) []string {
	files := pki.APIServer(p).Etcd
	flags := []string{
		"--socket=" + etcd.Socket,
		"--key-prefix=" + p.Record.KeyPrefix,
		"--cacert=" + files.CA,
		"--cert=" + files.Cert,
		"--key=" + files.Key,
	}
	for _, s := range p.Shards {
		routed := router.Shard{Name: s.Name, Kinds: s.Kinds(), Endpoints: etcd.Endpoints(s)}
		if s.Managed() {
			routed.Identity = new(p.Identity(s))
		}
		arg, _ := json.Marshal(routed) // it has only strings and numbers
		flags = append(flags, "--shard="+string(arg))
	}
	return flags
}

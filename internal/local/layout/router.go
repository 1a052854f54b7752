package layout

import (
	"fmt"

	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router"
)

// RouterSlot names the process, and the log, of a set's router.
func RouterSlot(set int) string {
	if set == 1 {
		return router.Name
	}
	return fmt.Sprintf("%s-%d", router.Name, set)
}

// SocketDir is the working directory of the supervisor and its processes. They name the sockets from there,
// as a socket's path has at most 103 bytes. Only the plane's user may enter it.
func (d Dir) SocketDir() string { return d.path(runDir) }

func (p *Plane) etcd() kubeflags.Etcd {
	return kubeflags.Etcd{Endpoints: p.sharedEndpoint, Socket: RouterSlot(p.Record.ServerSet()) + ".sock"}
}

// StatusSocket names, within SocketDir, the one for the router's probe and metrics.
func (p *Plane) StatusSocket() string { return RouterSlot(p.Record.ServerSet()) + "-status.sock" }

// RouterFlags returns the router's command line.
func (p *Plane) RouterFlags() []string {
	return append(kubeflags.Router(p.Plane, p.Dir.PKI(), p.etcd()), "--plane="+string(p.Dir), "--status-socket="+p.StatusSocket())
}

// Routes is the router.Plane of a directory. It reads no spec, which may be one that is refused.
func Routes(dir string) (*record.Record, router.Endpoints, error) {
	p := &Plane{Dir: Dir(dir)}
	rec, err := p.Dir.Record()
	if err == nil {
		p.Ports, err = p.Dir.ports() // afterwards, as a shard has its ports before the record has the shard
	}
	return rec, p.sharedEndpoint, err
}

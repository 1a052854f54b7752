package layout

import (
	"fmt"

	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/router"
)

// RouterSlot names the process, and the log, of a layout's router.
func RouterSlot(layout int) string {
	if layout == 1 {
		return router.Name
	}
	return fmt.Sprintf("%s-%d", router.Name, layout)
}

// SocketDir is the working directory of the supervisor and its processes. They name the sockets from there,
// as a socket's path has at most 103 bytes. Only the plane's user may enter it.
func (d Dir) SocketDir() string { return d.path(runDir) }

func (p *Plane) etcd() kubeflags.Etcd {
	return kubeflags.Etcd{Endpoints: p.sharedEndpoint, Socket: RouterSlot(p.Record.Layout) + ".sock"}
}

// StatusSocket names, within SocketDir, the one for the router's probe and metrics.
func (p *Plane) StatusSocket() string { return RouterSlot(p.Record.Layout) + "-status.sock" }

// RouterFlags returns the router's command line.
func (p *Plane) RouterFlags() []string {
	return append(kubeflags.Router(p.Plane, p.Dir.PKI(), p.etcd()), "--status-socket="+p.StatusSocket())
}

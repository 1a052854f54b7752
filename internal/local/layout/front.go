package layout

import (
	"errors"
	"fmt"
	"os"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Route tells the front where to listen, and whose apiserver gets the connections.
type Route struct {
	Layout int    `json:"layout"`
	From   string `json:"from"`
	To     string `json:"to"`
}

// backendPort names, in Ports, that of an apiserver which started while another had the API's.
func backendPort(layout int) string { return fmt.Sprintf("%s/%d", kubebin.APIServer, layout) }

// Fronted reports whether the apiserver is reached through the front.
func (p *Plane) Fronted() bool { return p.Ports[backendPort(p.Record.Layout)] != 0 }

func (d Dir) routeFile() string { return d.path(runDir, "route.json") }

// FrontReadyFile exists once the front has listened.
func (d Dir) FrontReadyFile() string { return d.path(runDir, "front.ready") }

// Route returns the zero value while the API's port is an apiserver's own.
func (d Dir) Route() (r Route) {
	_ = readJSON(d.routeFile(), &r)
	return r
}

// TakeTraffic has the front send new connections to this layout's apiserver, unless a later one has them.
func (p *Plane) TakeTraffic() error {
	if !p.Fronted() || p.Dir.Route().Layout >= p.Record.Layout {
		return nil
	}
	return writeJSON(p.Dir.routeFile(), Route{Layout: p.Record.Layout, From: address(p.Ports[kubebin.APIServer]), To: address(p.port(kubebin.APIServer))})
}

// DropFront is for a plane of which nothing runs, whose apiserver can have the API's port again.
func (d Dir) DropFront() error {
	return errors.Join(os.RemoveAll(d.routeFile()), os.RemoveAll(d.FrontReadyFile()))
}

// AssignMovePorts gives free ports to all that a move, which has just begun, is going to start.
func (p *Plane) AssignMovePorts() (err error) {
	uses := []string{backendPort(p.Record.Move.Other.Number)}
	for _, s := range p.Standby() {
		uses = append(uses, portsOf(s)...)
	}
	return p.assign(uses...)
}

// ReleasePorts frees those of generations that are gone, and of the apiserver that was aside.
func (p *Plane) ReleasePorts(move *record.Move) error {
	delete(p.Ports, backendPort(move.Other.Number))
	for _, s := range move.Standby {
		for _, use := range portsOf(s.Built().Widest()) {
			delete(p.Ports, use)
		}
	}
	return writeJSON(p.Dir.path(portsFile), p.Ports)
}

func portsOf(s shard.Shard) []string {
	uses := []string{SharedPort(s)}
	for _, name := range s.MemberNames() {
		uses = append(uses, ClientPort(name), PeerPort(name))
	}
	return uses
}

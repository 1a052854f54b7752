package layout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// Route tells the front where to listen, and whose apiserver gets the connections.
type Route struct {
	Layout int    `json:"layout"`
	From   string `json:"from"`
	To     string `json:"to"`
}

// backendPort names, in Ports, that of an apiserver which started while another had the API's.
func backendPort(set int) string { return fmt.Sprintf("%s/%d", kubebin.APIServer, set) }

// Fronted reports whether the apiserver is reached through the front.
func (p *Plane) Fronted() bool { return p.Ports[backendPort(p.Record.ServerSet())] != 0 }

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
	route := Route{Layout: p.Record.ServerSet(), From: address(p.Ports[kubebin.APIServer]), To: address(p.Port(kubebin.APIServer))}
	if !p.Fronted() {
		return nil
	}
	if have := p.Dir.Route(); have == route || have.Layout > route.Layout {
		return nil
	}
	return writeJSON(p.Dir.routeFile(), route)
}

// AwaitFront returns once the front listens, so that an apiserver which has the API's port may end.
func (d Dir) AwaitFront(ctx context.Context) error {
	listens := func(context.Context) (bool, error) {
		_, err := os.Stat(d.FrontReadyFile())
		return err == nil, nil
	}
	if wait.PollUntilContextTimeout(ctx, time.Millisecond, 10*time.Second, true, listens) != nil {
		return fmt.Errorf("the front does not listen; its log is %s", d.Log(Front))
	}
	return nil
}

// WithBackend returns the ports with another for a set's apiserver, which is then behind the front.
func (p Ports) WithBackend(set, port int) Ports {
	next := maps.Clone(p)
	next[backendPort(set)] = port
	return next
}

// DropFront is for a plane of which nothing runs, whose apiserver can have the API's port again.
func (d Dir) DropFront() error {
	return errors.Join(os.RemoveAll(d.routeFile()), os.RemoveAll(d.FrontReadyFile()))
}

package rack

import (
	"context"
	"fmt"
	"net/rpc"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

const serviceName = "Rack"

// Done is the reply that has nothing to say.
type Done struct{}

// service answers requests one at a time.
type service struct {
	home     layout.Home
	mu       sync.Mutex
	machines []*machine
	// images lists the tarballs loaded so far, for nodes that were off at the time.
	images []string
}

func newService(c layout.Cluster) *service {
	s := &service{home: c.Home}
	for _, n := range c.Nodes() {
		s.machines = append(s.machines, &machine{cluster: c, node: n})
	}
	if c.WithWorker {
		for _, n := range layout.Workers {
			s.machines = append(s.machines, &machine{cluster: c, node: n})
		}
	}
	return s
}

func (s *service) PowerOn(nodes []layout.Node, _ *Done) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.each(nodes, func(ctx context.Context, m *machine) error { return m.powerOn(ctx, s.images) })
}

func (s *service) PowerOff(nodes []layout.Node, _ *Done) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.eachSpare(nodes, func(ctx context.Context, m *machine) error { return m.powerOff(ctx) })
}

func (s *service) Disconnect(nodes []layout.Node, _ *Done) error {
	return s.setLinks(nodes, "nomaster")
}

func (s *service) Connect(nodes []layout.Node, _ *Done) error {
	return s.setLinks(nodes, "master switch0")
}

// setLinks leaves the links up, so that a node learns of a partition only by the silence.
func (s *service) setLinks(nodes []layout.Node, setting string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.eachSpare(nodes, func(ctx context.Context, m *machine) error {
		return shell.IP(ctx, "link set "+m.node.Name()+" "+setting)
	})
}

func (s *service) eachSpare(nodes []layout.Node, act func(context.Context, *machine) error) error {
	if slices.Contains(nodes, layout.ControlNode) {
		return fmt.Errorf("%s runs the control plane and the tests; choose another node", layout.ControlNode.Name())
	}
	return s.each(nodes, act)
}

func (s *service) Load(tarballs []string, _ *Done) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var running []layout.Node
	for _, m := range s.machines {
		if m.running() {
			running = append(running, m.node)
		}
	}
	images := slices.Concat(s.images, tarballs)
	if err := s.each(running, func(ctx context.Context, m *machine) error { return m.catchUp(ctx, images) }); err != nil {
		return err // Not remembered, so that a bad tarball keeps no node from starting.
	}
	s.images = images
	return nil
}

func (s *service) each(nodes []layout.Node, act func(context.Context, *machine) error) error {
	for _, n := range nodes {
		if !slices.ContainsFunc(s.machines, func(m *machine) bool { return m.node == n }) {
			return fmt.Errorf("there is no %s; see --nodes and --worker of `cluster up`", n.Name())
		}
	}
	group, ctx := errgroup.WithContext(context.Background())
	for _, m := range s.machines {
		if !slices.Contains(nodes, m.node) {
			continue
		}
		group.Go(func() error {
			if err := act(ctx, m); err != nil {
				return fmt.Errorf("%s: %w", m.node.Name(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// PowerOn starts the nodes that are off, and returns once they serve and have every image.
func PowerOn(ctx context.Context, home layout.Home, nodes ...layout.Node) error {
	return call(ctx, home, "PowerOn", nodes)
}

// Disconnect takes nodes off the switch. All that runs on them goes on.
func Disconnect(ctx context.Context, home layout.Home, nodes ...layout.Node) error {
	return call(ctx, home, "Disconnect", nodes)
}

// Connect undoes Disconnect.
func Connect(ctx context.Context, home layout.Home, nodes ...layout.Node) error {
	return call(ctx, home, "Connect", nodes)
}

// PowerOff ends every process of the nodes at once. Their disks stay.
func PowerOff(ctx context.Context, home layout.Home, nodes ...layout.Node) error {
	return call(ctx, home, "PowerOff", nodes)
}

// Load imports tarballs on every node; a node that is off does so when it starts.
// A path must stay unchanged while the cluster lasts.
func Load(ctx context.Context, home layout.Home, tarballs ...string) error {
	return call(ctx, home, "Load", tarballs)
}

func call(ctx context.Context, home layout.Home, method string, request any) error {
	return ask(ctx, home, method, request, &Done{})
}

func ask(ctx context.Context, home layout.Home, method string, request, reply any) error {
	client, err := rpc.Dial("unix", home.Socket())
	if err != nil {
		return fmt.Errorf("the cluster is not up: %w", err)
	}
	defer func() { _ = client.Close() }()
	select {
	case finished := <-client.Go(serviceName+"."+method, request, reply, nil).Done:
		return finished.Error
	case <-ctx.Done():
		return ctx.Err()
	}
}

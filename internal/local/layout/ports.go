package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

const loopback = "127.0.0.1"

// Ports are picked below the range that kernels give to outgoing connections, which could
// otherwise take one while its process is down.
const lowestPort, highestPort = 10300, 29999

// Ports are a plane's ports on the loopback address, by their use.
type Ports map[string]int

// ClientPort names the port of a member's clients in Ports.
func ClientPort(member string) string { return member + "/client" }

// PeerPort names the port of a member's peers in Ports.
func PeerPort(member string) string { return member + "/peer" }

// SharedPort names the port in Ports on which all voters of a shard listen for kube-apiserver.
func SharedPort(s shard.Shard) string { return s.Names().Stem + "/shared" }

func (p Ports) url(use string) string { return URLAt(p[use]) }

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func (d Dir) ports() (Ports, error) {
	ports := Ports{}
	if err := readJSON(d.path(portsFile), &ports); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return ports, nil
}

// KeepPorts stores the ports of a running plane, unless their file has them.
func (d Dir) KeepPorts(running Ports) error {
	if stored, err := d.ports(); err == nil && maps.Equal(stored, running) {
		return nil
	}
	return writeJSON(d.path(portsFile), running)
}

// CheckPorts returns an error if the clients of a shard have no port to go to.
func (p *Plane) CheckPorts(s shard.Shard) error {
	for _, name := range s.MemberNames() {
		if p.Ports[ClientPort(name)] == 0 {
			return fmt.Errorf("%s has no port for %s; run %s", p.Dir.path(portsFile), name, p.Dir.UpCommand())
		}
	}
	return nil
}

// AssignPorts gives each use a free port, and keeps those that it can. No process may be running.
func (p *Plane) AssignPorts() error {
	ports := Ports{}
	maps.Copy(ports, p.Ports.Only(p.Record))
	var errs []error
	// A port that something depends on has a reason for staying, and a way out.
	assign := func(use, pinned string) {
		port := ports[use]
		var err error
		switch {
		case port != 0 && bindable(port) == nil:
		case pinned == "":
			ports[use], err = ports.Free()
		case port == 0:
			err = fmt.Errorf("%s lacks the port of %s, which its shard's data names; put the file back", p.Dir.path(portsFile), use)
		default:
			err = fmt.Errorf("port %d, which %s needs, is in use by another program; %s", port, use, pinned)
		}
		errs = append(errs, err)
	}
	for _, s := range p.Running() {
		var pinned string
		if p.Dir.Copies(s).Total() > 0 {
			pinned = "its shard's data names that port, so stop that program"
		}
		assign(SharedPort(s), "")
		for _, name := range s.MemberNames() {
			assign(ClientPort(name), "")
			assign(PeerPort(name), pinned)
		}
	}
	var pinned string
	if ports[kubebin.APIServer] != 0 {
		pinned = fmt.Sprintf("stop that program, or remove the entry from %s to get a new port and a new kubeconfig", p.Dir.path(portsFile))
	}
	assign(kubebin.APIServer, pinned)
	assign(kubebin.ControllerManager, "")
	assign(kubebin.Scheduler, "")
	delete(ports, backendPort(p.Record.ServerSet()))
	if m := p.Record.Move; m.Undecided() && !m.Live() {
		assign(backendPort(m.ServerSet()), "")
	}
	if err := errors.Join(errs...); err != nil || maps.Equal(ports, p.Ports) {
		return err
	}
	p.Ports = ports
	return writeJSON(p.Dir.path(portsFile), ports)
}

// uses lists all that a record needs a port for, beside the Programs.
func uses(rec *record.Record) (all []string) {
	for _, built := range rec.Generations() {
		if s := built.Built(); s.Managed() {
			all = append(all, SharedPort(s))
			for _, name := range s.MemberNames() {
				all = append(all, ClientPort(name), PeerPort(name))
			}
		}
	}
	if rec.Move.Undecided() && !rec.Move.Live() {
		all = append(all, backendPort(rec.Move.ServerSet()))
	}
	return all
}

// Covering returns the ports of a running plane, with a free one for each member or apiserver that rec adds.
func (p Ports) Covering(rec *record.Record) (_ Ports, err error) {
	next := maps.Clone(p)
	for _, use := range uses(rec) {
		if next[use] != 0 {
			continue
		}
		if next[use], err = next.Free(); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// Only returns them without those that rec has no use for. A member that comes back gets others, as these may be taken by then.
func (p Ports) Only(rec *record.Record) Ports {
	kept := slices.Concat(uses(rec), Programs, []string{backendPort(rec.ServerSet())})
	if rec.Move != nil {
		kept = append(kept, backendPort(rec.Move.ServerSet()))
	}
	next := maps.Clone(p)
	maps.DeleteFunc(next, func(use string, _ int) bool { return !slices.Contains(kept, use) })
	return next
}

// SharedPortFile is, for a member's configuration file, the path of the file that has it listen on
// its shard's shared port. It holds the address.
func SharedPortFile(etcdConfig string) string { return etcdConfig + ".shared" }

// SharePorts tells each member whether to listen on its shard's shared port.
func (p *Plane) SharePorts() error {
	var errs []error
	for _, s := range p.Running() {
		for i, name := range s.Widest().MemberNames() {
			path, want := SharedPortFile(p.Dir.EtcdConfig(name)), address(p.Ports[SharedPort(s)])
			if !p.Built(s).HasMember(i) {
				errs = append(errs, os.RemoveAll(path))
			} else if have, _ := os.ReadFile(path); string(have) != want {
				errs = append(errs, replace(path, []byte(want)))
			}
		}
	}
	return errors.Join(errs...)
}

// Free returns a port that is none of these, and that nothing listens on.
func (p Ports) Free() (port int, err error) {
	for range 100 {
		port = lowestPort + rand.N(highestPort-lowestPort+1)
		if slices.Contains(slices.Collect(maps.Values(p)), port) {
			continue
		}
		if err = bindable(port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("found no free port from %d to %d: %w", lowestPort, highestPort, err)
}

func bindable(port int) error {
	l, err := net.Listen("tcp", address(port))
	if err != nil {
		return err
	}
	return l.Close()
}

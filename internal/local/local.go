// Package local runs a plane as processes on this machine, unprivileged and on loopback.
//
// Its functions are the CLI's commands. They leave the running to a detached supervisor, which is
// this same program: it must route the commands that package supervisor names to it.
package local

import (
	"fmt"
	"os"
	"strings"

	"github.com/shardplane/shardplane/internal/local/layout"
)

// Progress hears what a slow command does.
type Progress interface {
	// Step begins a step. The same step may be named again while it lasts.
	Step(text string)
	// Bar says how far the step has come.
	Bar(done, total int64)
	Note(text string)
	// Write takes a line for each step.
	Write(lines []byte) (int, error)
}

// Plane is a plane in a directory, running or not.
type Plane struct{ layout *layout.Plane }

// Open returns the plane in the directory at path.
func Open(path string) (*Plane, error) {
	dir, err := locate(path)
	if err != nil {
		return nil, err
	}
	p, err := dir.Load()
	if err != nil {
		return nil, err
	}
	return &Plane{p}, nil
}

func locate(path string) (layout.Dir, error) {
	dir, err := layout.Locate(path)
	if err != nil {
		return "", err
	}
	return dir, dir.Check()
}

// ShardNames lists the shards, the default one first.
func (p *Plane) ShardNames() []string { return p.layout.ShardNames() }

// Variable is one setting of a tool's environment.
type Variable struct{ Name, Value string }

// Env returns what points kubectl at the plane and, unless shard is empty, etcdctl at that shard.
func (p *Plane) Env(shard string) ([]Variable, error) {
	kubeconfig := p.layout.Dir.Kubeconfig()
	if strings.ContainsRune(kubeconfig, os.PathListSeparator) {
		return nil, fmt.Errorf("KUBECONFIG cannot name %s, because %q separates its entries; use kubectl's --kubeconfig, or move the directory", kubeconfig, os.PathListSeparator)
	}
	env := []Variable{{"KUBECONFIG", kubeconfig}}
	if shard == "" {
		return env, nil
	}
	s, err := p.layout.Shard(shard)
	if err != nil {
		return nil, err
	}
	if err := p.layout.CheckPorts(s); err != nil {
		return nil, err
	}
	files := p.layout.ClientFiles(s)
	return append(env,
		Variable{"ETCDCTL_ENDPOINTS", strings.Join(p.layout.Endpoints(s), ",")},
		Variable{"ETCDCTL_CACERT", files.CA},
		Variable{"ETCDCTL_CERT", files.Cert},
		Variable{"ETCDCTL_KEY", files.Key},
	), nil
}

func (p *Plane) running() bool { return p.layout.Dir.Slot(layout.Supervisor).Running() }

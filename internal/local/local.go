// Package local runs a plane as processes on this machine, unprivileged and on loopback.
//
// Its functions are the CLI's commands. They leave the running to a detached supervisor, which is
// this same program: it must route the commands that package supervisor names to it.
package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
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

// Kubeconfig returns an administrator's kubeconfig.
func (p *Plane) Kubeconfig(context.Context) ([]byte, error) {
	data, err := os.ReadFile(p.layout.Dir.AdminKubeconfig())
	if err != nil {
		return nil, fmt.Errorf("%w; `shardplane local up` makes it", err)
	}
	return data, nil
}

// Invite makes a token with which a machine can join.
func (p *Plane) Invite(ctx context.Context, ttl time.Duration) (guest.Invitation, error) {
	switch report, err := p.report(); {
	case err != nil:
		return guest.Invitation{}, err
	case report.Quiesced:
		return guest.Invitation{}, errors.New("the plane is quiesced; remove spec.quiesced first")
	}
	admin, err := p.layout.Dir.Admin()
	if err != nil {
		return guest.Invitation{}, err
	}
	return guest.Invite(ctx, admin, ttl)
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

// Defrag defragments every member of a shard now, in the safe order, and says what that did.
func (p *Plane) Defrag(ctx context.Context, shard string, step func(string)) (summary string, err error) {
	s, err := p.layout.Shard(shard)
	switch {
	case err != nil:
		return "", err
	case !s.Managed():
		return "", fmt.Errorf("shard %s is unmanaged; whoever runs its etcd defragments it", shard)
	case !p.running():
		return "", layout.ErrStopped
	}
	unlock, err := p.layout.Dir.LockShard(ctx, shard, func() { step("Waiting for other maintenance of shard " + shard) })
	if err != nil {
		return "", err
	}
	defer unlock()
	step("Defragmenting shard " + shard)
	// Whoever held the lock may have changed the members.
	if p.layout, err = p.layout.Dir.Load(); err != nil {
		return "", err
	}
	s, _ = p.layout.Shard(shard)
	target, err := p.layout.DefragTarget(s, defrag.Thresholds{})
	if err != nil {
		return "", err
	}
	results, err := target.Run(ctx)
	switch {
	case err == nil:
		return defrag.Summary(results), nil
	case len(results) == 0:
		return "", fmt.Errorf("shard %s was not defragmented: %w", shard, err)
	}
	return "", fmt.Errorf("shard %s was defragmented only in part (%s): %w", shard, defrag.Summary(results), err)
}

func (p *Plane) running() bool { return p.layout.Dir.Slot(layout.Supervisor).Running() }

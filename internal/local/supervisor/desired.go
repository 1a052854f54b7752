package supervisor

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/support/shard"
)

// desired is what should run. It is replaced whole, and never changed.
type desired struct {
	*layout.Plane
	release layout.Release
	// templates are by workload: a shard's, or a program's name.
	templates map[string]template
	// other is the same on the other side of a move's commit, while anything of that is to run.
	other *desired
}

// template stands for all that a process reads only when it starts.
type template struct {
	hash string
	// keys covers only the credentials, and stamp the requests to restart too.
	keys, stamp string
}

func newDesired(p *layout.Plane, release layout.Release, keys credentials.Set) *desired {
	d := &desired{Plane: p, release: release, templates: templatesOf(p, release, keys)}
	d.templates[layout.Mover] = template{stamp: digest([2]int64{int64(p.Record.Moves.Layout), p.MoveRate()})}
	backups, _ := json.Marshal(p.Spec.Backups) // it was read from JSON
	d.templates[layout.Recorder] = template{stamp: digest(string(backups))}
	if m := p.Record.Move; m != nil && !m.In(v1alpha1.MoveRetiring) {
		other := p.Other()
		d.other = &desired{Plane: other, release: release, templates: templatesOf(other, release, keys)}
	}
	return d
}

// shard returns one that the plane is known to have.
func (d *desired) shard(name string) shard.Shard {
	s, _ := d.Shard(name)
	return s
}

// differs reports whether a unit that waits may get further under d.
func (d *desired) differs(old *desired) bool {
	return old == nil || !sameRecord(d.Record, old.Record) || !maps.Equal(d.templates, old.templates)
}

func templatesOf(p *layout.Plane, release layout.Release, set credentials.Set) map[string]template {
	templates := map[string]template{}
	add := func(workload, settings string, items []credentials.Item) {
		var files []string
		for _, item := range items {
			files = append(files, fmt.Sprintf("%s", set.AtStart(item)))
		}
		keys, w := digest(files), p.Record.Workload(workload)
		w.TemplateHash = digest([]string{settings, keys})
		templates[workload] = template{hash: w.TemplateHash, keys: keys, stamp: w.Stamp()}
	}
	for _, s := range p.ManagedShards() {
		// etcd learns of its peers as it runs, and a new volume takes more than a restart.
		m := p.Member(s, s.MemberNames()[0])
		m.Peers, m.Volume, m.NoFsync, m.Seed = nil, "", false, nil
		add(s.Names().Workload, digest(m), p.Dir.PKI().Etcd(s).Items)
	}
	for _, name := range layout.Programs {
		// An apiserver's successor has another port.
		add(name, digest(append(p.FlagsAt(name, 0), release.Version)), p.Items(name))
	}
	return templates
}

// digest takes a value that holds no pointers, so that its text is its value. fmt sorts maps.
func digest[T any](value T) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%#v", value)))
}

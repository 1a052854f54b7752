// Package advise turns a measurement into a layout of shards, with a reason for each. It is pure.
//
// It never takes a shard away: a short window cannot show the bursts for which one may exist.
package advise

import (
	"errors"
	"fmt"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/support/shard"
)

// Advice is a whole `shards` block.
type Advice struct {
	Verdict string
	// Notes are about what the block cannot mend.
	Notes  []string
	Shards []Shard
}

// Shard is one entry of the block.
type Shard struct {
	v1alpha1.ManagedEtcdShard
	Reasons []string
	// Figures has what was measured of each of the Resources.
	Figures []string
}

// rules are applied in this order, so that the most pressing get the shards that the API allows.
var rules = []func(*draft){
	keepDurableKindsOnDisk, isolateHeavyKinds, isolateCustomGroups, noteWhatCannotMove, noteTightShards, notePiles, explainKept,
}

// Check says why a plane can get no advice, whatever its load. spec may be nil.
func Check(spec *v1alpha1.HostedControlPlaneSpec) error {
	if spec != nil && spec.Etcd.Unmanaged != nil {
		return errors.New("the plane's etcd is unmanaged, and the advice is a block of managed shards; ask about one etcd at a time, with --endpoints")
	}
	return nil
}

// For returns the layout that suits a sample. spec is the present one, or nil for an etcd that
// belongs to no plane.
func For(sample *load.Sample, spec *v1alpha1.HostedControlPlaneSpec) (Advice, error) {
	if err := Check(spec); err != nil {
		return Advice{}, err
	}
	d := newDraft(sample, spec)
	if problem := d.measured(shard.Default).Problem; problem != "" {
		return Advice{}, fmt.Errorf("there is no advice without the %s shard, which was not measured: %s", shard.Default, problem)
	}
	for _, s := range sample.Shards {
		if s.Problem != "" {
			d.note(fmt.Sprintf("Shard %s was not measured: %s", s.Name, s.Problem))
		} else if s.Lagged {
			d.note(fmt.Sprintf("Shard %s was written faster than it could be read, so its rates are too low.", s.Name))
		}
	}
	for _, rule := range rules {
		rule(d)
	}
	advice := Advice{Verdict: d.verdict() + "\n" + d.describeMemory(), Notes: d.notes}
	for _, s := range d.shards {
		for _, kind := range kindsOf(s) {
			s.Figures = append(s.Figures, d.figures(kind, s))
		}
		advice.Shards = append(advice.Shards, *s)
	}
	return advice, nil
}

func (d *draft) verdict() string {
	over := fmt.Sprintf("Writes were counted over %s.", d.sample.Window())
	switch {
	case d.changed:
		return "Put this under spec.etcd.managed, in place of any shards there. " + over
	case len(d.notes) > 0:
		return "No change of shards is advised, but mind what follows. " + over
	case len(d.shards) > 0:
		return "No change is needed: the present shards suit this load. " + over + d.nearest()
	}
	return "No shard is needed: one etcd carries this load. " + over + d.nearest()
}

// nearest shows how much room there is.
func (d *draft) nearest() string {
	for _, k := range d.byPressure() {
		if d.home(k.Name) == nil {
			return fmt.Sprintf("\nNearest to needing a shard is %s: %s.", k.Name, limitFor(k.Name).compare(k, d.quota(nil)))
		}
	}
	return ""
}

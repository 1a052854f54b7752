package local_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/test/internal/cli"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/local"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

func place(name string, members int, kinds ...traffic.Kind) local.Place {
	return local.Place{Shard: robustness.Shard{Name: name, Kinds: kinds}, Members: members}
}

// From together to apart, a source of three members stays. On the way back two go, for a destination of three.
var (
	together = local.Layout{place("alpha", 3, traffic.ConfigMaps, traffic.Leases)}
	apart    = local.Layout{place("alpha", 3, traffic.Leases), place("beta", 1, traffic.ConfigMaps)}
)

func newEditor(t *testing.T, program string, layout local.Layout) *local.Editor {
	return &local.Editor{Plane: startWith(t, program, &layout), Logf: t.Logf}
}

func TestEveryEditUnderTraffic(t *testing.T) {
	g, e := NewWithT(t), newEditor(t, cli.Path(t), local.Layout{})
	p, events := e.Plane, place("gamma", 1, traffic.Events)
	events.InMemory = true
	controllers, err := p.PID(t.Context(), "kube-controller-manager")
	g.Expect(err).NotTo(HaveOccurred())
	informers := startInformers(t, p)

	report, err := inject(t, p, []robustness.Fault{
		e.Edit("first-shard", local.Layout{place("alpha", 3, traffic.Leases)}),
		e.Edit("add-shard", local.Layout{place("alpha", 3, traffic.Leases), place("beta", 1, traffic.ConfigMaps)}),
		e.Edit("add-kind", local.Layout{place("alpha", 3, traffic.Leases, traffic.PodTemplates), place("beta", 1, traffic.ConfigMaps)}),
		e.Edit("move-kind", local.Layout{place("alpha", 3, traffic.PodTemplates), place("beta", 1, traffic.ConfigMaps, traffic.Leases)}),
		e.Edit("remove-shard", local.Layout{place("beta", 1, traffic.ConfigMaps, traffic.Leases)}),
		e.Edit("several", local.Layout{place("alpha", 1, traffic.Leases, traffic.PodTemplates), events}),
	}, robustness.Options{Seed: 1})
	logService(t, report)
	g.Expect(err).NotTo(HaveOccurred())
	for _, s := range report.Service {
		if !s.Moved {
			g.Expect(s.Failures).NotTo(ContainElement(HaveField("Cause", ContainSubstring("etcdserver"))), "%s fenced %s", s.Fault, s.Kind)
		}
	}
	informers.check(t)
	g.Expect(p.PID(t.Context(), "kube-controller-manager")).To(Equal(controllers))
}

func TestShortRunOfFaultsInMidMove(t *testing.T) {
	e := newEditor(t, cli.Path(t), together)
	p := e.Plane
	report, err := inject(t, p, []robustness.Fault{
		e.Revert("committing", apart),
		e.Disturb(local.Outwait("committing"), apart),
		e.Disturb(local.Kill(local.Mover, "switching"), together),
	}, robustness.Options{Seed: 1})
	logService(t, report)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
}

func TestSoakOfFaultsInMidMove(t *testing.T) {
	needSoak(t)
	mishaps := []local.Mishap{local.Outwait("draining"), local.Outwait("warming")}
	for _, step := range local.Steps {
		mishaps = append(mishaps, local.Kill(local.Mover, step))
	}
	for _, victim := range []local.Victim{local.Source, local.Destination, local.Arbiter, local.OldAPIServer, local.NewAPIServer, local.Front, local.Supervisor} {
		mishaps = append(mishaps, local.Kill(victim, "committing"), local.Kill(victim, "switching"))
	}
	chosen := func(kind string) bool { return *only == "" || slices.Contains(strings.Split(*only, ","), kind) }
	// The seed says which way each fault's move goes.
	layouts, at := []local.Layout{together, apart}, int(*seed%2)
	e := newEditor(t, cli.Path(t), layouts[at])
	p := e.Plane
	var faults []robustness.Fault
	for _, mishap := range mishaps {
		if chosen(mishap.Name) {
			at = 1 - at
			faults = append(faults, e.Disturb(mishap, layouts[at]))
		}
	}
	if chosen("revert") {
		faults = append(faults, e.Revert("copying", layouts[1-at]))
	}
	if chosen("edit-twice") {
		faults = append(faults, e.EditTwice("following", layouts[1-at], local.Layout{place("gamma", 1, traffic.ConfigMaps, traffic.Leases)}))
	}
	report, err := inject(t, p, faults, robustness.Options{Seed: *seed})
	logService(t, report)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
}

// logService shows every failed request of a kind that stayed, and the first of one that moved.
func logService(t *testing.T, report robustness.Report) {
	for _, s := range report.Service {
		t.Logf("%s: %s, moved=%t: longest gap %.1fs, %d failed", s.Fault, s.Kind, s.Moved, s.LongestGap.Seconds(), len(s.Failures))
		for i, failure := range s.Failures {
			if i == 0 || !s.Moved {
				t.Log("\t", failure)
			}
		}
	}
}

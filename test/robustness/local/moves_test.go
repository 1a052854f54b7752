package local_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/test/internal/cli"
	"github.com/shardplane/shardplane/test/internal/tenant"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/history"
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
		e.Edit("add-shard", local.Layout{place("alpha", 3, traffic.Leases), place("beta", 1, traffic.ConfigMaps, traffic.Services, traffic.Widgets)}),
		e.Edit("add-kind", local.Layout{place("alpha", 3, traffic.Leases, traffic.PodTemplates), place("beta", 1, traffic.ConfigMaps)}),
		e.Edit("move-kind", local.Layout{place("alpha", 3, traffic.PodTemplates), place("beta", 1, traffic.ConfigMaps, traffic.Leases)}),
		e.Edit("remove-shard", local.Layout{place("beta", 1, traffic.ConfigMaps, traffic.Leases)}),
		e.Edit("several", local.Layout{place("alpha", 1, traffic.Leases, traffic.PodTemplates), events}),
	}, robustness.Options{Seed: 1})
	logService(t, report)
	g.Expect(err).NotTo(HaveOccurred())
	expectUnnoticed(g, report)
	informers.check(t)
	g.Expect(tenant.CheckAddresses(t.Context(), informers.api)).To(Succeed())
	g.Expect(p.PID(t.Context(), "kube-controller-manager")).To(Equal(controllers))
}

func TestShortRunOfFaultsInMidMove(t *testing.T) {
	e := newEditor(t, cli.Path(t), together)
	p := e.Plane
	report, err := inject(t, p, []robustness.Fault{
		e.Revert(fence.Committing, apart),
		e.Disturb(local.Outwait(fence.Committing), apart),
		e.Disturb(local.Kill(local.Mover, fence.Opening), together),
		e.Disturb(local.Kill(local.Mover, fence.Founding), apart),
		e.DropRouter(),
	}, robustness.Options{Seed: 1})
	logService(t, report)
	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())
	expectUnnoticed(g, report)
}

// expectUnnoticed leaves only refused writes, which the checker has judged.
func expectUnnoticed(g *WithT, report robustness.Report) {
	for _, s := range report.Service {
		if s.Fault == "drop-router" { // that replaces the apiserver
			g.Expect(slices.DeleteFunc(slices.Clone(s.Failures), partOfAnyRestart)).To(BeEmpty(), "%s in %s", s.Kind, s.Fault)
			continue
		}
		g.Expect(s.Failures).To(BeEmpty(), "%s in %s", s.Kind, s.Fault)
		g.Expect(s.Breaks).To(BeZero(), "watches of %s ended in %s", s.Kind, s.Fault)
	}
}

// partOfAnyRestart knows how kube-apiserver sends clients on to its successor. client-go and its
// informers would try again, but the traffic sends each request once.
func partOfAnyRestart(f history.Failure) bool {
	switch f.Cause {
	case "apiserver is shutting down": // a 503 with Retry-After, before the request is looked at
		return true
	case "storage is (re)initializing": // a 429, while a custom kind's watch cache fills on first use
		return f.Verb == history.Read
	default:
		return f.Cause == traffic.ErrListEnded.Error() // it is a watch, and those end
	}
}

func TestSoakOfFaultsInMidMove(t *testing.T) {
	needSoak(t)
	mishaps := []local.Mishap{local.Outwait(fence.Draining)}
	for i, step := range local.Steps {
		victims := []local.Victim{local.Mover, local.Router, local.APIServer, local.Source, local.Arbiter, local.Supervisor}
		if i > slices.Index(local.Steps, fence.Founding) {
			victims = append(victims, local.Destination)
		}
		for _, victim := range victims {
			mishaps = append(mishaps, local.Kill(victim, step), local.Freeze(victim, step))
		}
	}
	chosen := func(names ...string) bool {
		return *only == "" || slices.ContainsFunc(strings.Split(*only, ","), func(name string) bool { return slices.Contains(names, name) })
	}
	// The seed says which way each fault's move goes.
	layouts, at := []local.Layout{together, apart}, int(*seed%2)
	e := newEditor(t, cli.Path(t), layouts[at])
	p := e.Plane
	var faults []robustness.Fault
	for _, mishap := range mishaps {
		if chosen(mishap.Name, string(mishap.Step), mishap.Name+"@"+string(mishap.Step)) {
			at = 1 - at
			faults = append(faults, e.Disturb(mishap, layouts[at]))
		}
	}
	if chosen("revert") {
		faults = append(faults, e.Revert(fence.Comparing, layouts[1-at]))
	}
	if chosen("edit-twice") {
		faults = append(faults, e.EditTwice(fence.Following, layouts[1-at], local.Layout{place("gamma", 1, traffic.ConfigMaps, traffic.Leases)}))
	}
	report, err := inject(t, p, faults, robustness.Options{Seed: *seed})
	logService(t, report)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
}

// logService shows every failed request of a kind that stayed, and the first of one that moved.
func logService(t *testing.T, report robustness.Report) {
	for _, s := range report.Service {
		t.Logf("%s: %s, moved=%t: longest gap %.1fs, %d failed, %d watches ended", s.Fault, s.Kind, s.Moved, s.LongestGap.Seconds(), len(s.Failures), s.Breaks)
		for i, failure := range s.Failures {
			if i == 0 || !s.Moved {
				t.Log("\t", failure)
			}
		}
	}
}

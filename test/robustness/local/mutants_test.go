package local_test

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/test/internal/mutation"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/history"
	"github.com/shardplane/shardplane/test/robustness/local"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

// mutant is the CLI with one piece of its source replaced, and the fault that shows it.
type mutant struct{ name, file, text, replacement, fault string }

// moveMutants are shown by a move and the router's leaving. Each has the rule that it breaks.
var moveMutants = map[mutant]history.Rule{
	{
		name: "no guard",
		file: "internal/router/move.go", text: "return s.Closes(key, v.voidMove(s))", replacement: "return false",
	}: history.Linearizable,
	{
		name: "no trail",
		file: "internal/router/original.go", text: "copies[i].show(trail.Original(note, copies[i].revision))", replacement: "_ = i",
	}: history.Linearizable,
	{
		name: "no touch",
		file: "internal/move/copier/touch.go", text: "last(pb.Compare_GREATER, copied.Start)", replacement: "last(pb.Compare_GREATER, copied.End)",
	}: history.WatchCatchUp,
}

var mutants = []mutant{
	{
		name: "no revision bump", fault: "wipe-single-memory",
		file: "internal/etcd/member/incarnate.go", text: "return bumpRevision(db, last, f.identity.Incarnation.StartRevision)", replacement: "_ = last; return nil",
	},
	{
		name: "no join check", fault: "wipe-memory-all",
		file: "internal/etcd/member/decide.go", text: "return Join, nil", replacement: "return Found, nil",
	},
}

// routerMutants are listed by the rule that they break.
var routerMutants = map[history.Rule]mutant{
	history.WatchInOrder: {
		name: "an event is dropped", fault: "kill-router",
		file: "internal/router/watch.go", text: "if whole > 0 {", replacement: "if whole > 0 && events[0].Kv.ModRevision%97 != 0 {",
	},
	history.Linearizable: {
		name: "a write is repeated blindly", fault: "lose-answers",
		file: "internal/router/write.go", text: "case member.Addr == nil, u.neverApplies(ctx, sent):", replacement: "default:",
	},
}

func TestMutantsOfTheRouterAreCaught(t *testing.T) {
	needSoak(t)
	for rule, m := range routerMutants {
		t.Run(m.name, func(t *testing.T) {
			err := m.suffer(t, startRouted, 3, robustness.Options{Seed: 1, SettleLimit: 20 * time.Second})
			expectBreach(t, err, rule)
		})
	}
}

var noCompactionKey = mutant{
	name: "no compaction key", fault: "wipe-single-memory",
	file: "internal/etcd/keyspace/transfer.go", text: `"compact_rev_key"`, replacement: `"another_key"`,
}

func TestMutantsThatOnlyTimeShowsAreCaught(t *testing.T) {
	needSoak(t)
	err := noCompactionKey.suffer(t, start, 1, robustness.Options{Seed: 1})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("kube-apiserver logged a panic")))
}

func TestMutantsAreCaught(t *testing.T) {
	needSoak(t)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			err := m.suffer(t, start, 1, robustness.Options{Seed: 1, HealLimit: time.Minute, SettleLimit: 30 * time.Second})
			expectBreach(t, err, history.OneHistory)
		})
	}
}

func TestMutantsOfAMoveAreCaught(t *testing.T) {
	needSoak(t)
	for m, rule := range moveMutants {
		t.Run(m.name, func(t *testing.T) {
			e := newEditor(t, m.build(t), local.Layout{})
			p := e.Plane
			fault := e.Disturb(local.Linger(fence.Committing), local.Layout{place("alpha", 1, traffic.ConfigMaps, traffic.PodTemplates)})
			_, err := inject(t, p, []robustness.Fault{fault, e.DropRouter()}, robustness.Options{Seed: 1, SettleLimit: 20 * time.Second})
			expectBreach(t, err, rule)
		})
	}
}

// This keeps a change of the source from going unnoticed until the next soak.
func TestEveryMutationFindsItsText(t *testing.T) {
	all := slices.AppendSeq(append([]mutant{noCompactionKey}, mutants...), maps.Keys(moveMutants))
	for _, m := range slices.AppendSeq(all, maps.Values(routerMutants)) {
		m.mutation().Source(t)
	}
}

func (m mutant) mutation() mutation.Mutation {
	return mutation.Mutation{File: m.file, Text: m.text, Replacement: m.replacement}
}

func (m mutant) build(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "shardplane")
	out, err := m.mutation().Go(t, "build", "-tags=failpoints", "-ldflags=-s -w", "-o", program, "./cmd/shardplane").CombinedOutput()
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), string(out))
	return program
}

// suffer starts a plane of the mutant, injects its fault so many times, and returns what the checker found.
func (m mutant) suffer(t *testing.T, start func(*testing.T, string) local.Plane, times int, options robustness.Options) error {
	t.Helper()
	p := start(t, m.build(t))
	recipes, err := p.Only(m.fault)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return run(t, p, recipes, times, options)
}

func expectBreach(t *testing.T, err error, rule history.Rule) {
	t.Helper()
	t.Log(err)
	NewWithT(t).Expect(errors.Is(err, rule)).To(BeTrue(), "the checker found no breach of %v", rule)
}

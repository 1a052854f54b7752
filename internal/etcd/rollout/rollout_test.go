package rollout_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func processes(state etcdcluster.State, words []string) (all []rollout.Process) {
	for i, flags := range words {
		has := func(flag string) bool { return strings.Contains(flags, flag) }
		p := rollout.Process{
			Name: state[i].Name, Outdated: has("o"), Replace: has("v"), Held: has("h"), Leaving: has("l"),
			Unready: has("u"), Idle: has("i"), Blank: has("b"), InTransit: has("t"), CutOff: has("c"), Full: has("d"),
		}
		if has("f") {
			p.Quota, state[i].Quota, state[i].DBSize = 100, 200, 95
		}
		all = append(all, p)
	}
	return all
}

func TestNext(t *testing.T) {
	for _, c := range testshard.Cases(t, "testdata/next.txt") {
		t.Run(c.Name, func(t *testing.T) {
			NewWithT(t).Expect(rollout.Next(c.State, processes(c.State, c.Flags)).String()).To(Equal(c.Want), "%v", c.Flags)
		})
	}
}

// Every state of three members is tried, so this is a proof and not a sample.
func TestNoRestartCostsTheQuorum(t *testing.T) {
	g := NewWithT(t)
	var words []string
	for _, health := range []string{"", "L", "D", "Q", "N"} {
		for _, process := range []string{"", "o", "ou", "oi", "t", "v", "voi"} {
			words = append(words, health+process)
		}
	}
	var restarts int
	for i := range len(words) * len(words) * len(words) {
		flags := []string{words[i%len(words)], words[i/len(words)%len(words)], words[i/len(words)/len(words)]}
		state := testshard.StateOf(flags)
		step := rollout.Next(state, processes(state, flags))
		if step.Action != rollout.Restart {
			continue
		}
		restarts++
		g.Expect(step.Process.Due()).To(BeTrue(), "%q", flags)
		if victim := state.Member(step.Process.Name); victim.Answers || !step.Process.Idle || step.Process.Replace {
			others := slices.DeleteFunc(state.Healthy(), func(m etcdcluster.MemberState) bool { return m.Name == victim.Name })
			if state.Voters() == 1 && !victim.Answers {
				continue // the one voter is another member
			}
			g.Expect(others).To(HaveLen(2), "%q", flags)
			g.Expect(victim.Leader && slices.ContainsFunc(others, func(m etcdcluster.MemberState) bool { return !m.Leader })).To(BeFalse(), "%q", flags)
		}
	}
	g.Expect(restarts).To(BeNumerically(">", 100))
}

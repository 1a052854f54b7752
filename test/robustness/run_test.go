package robustness

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/test/robustness/history"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

func TestARunThatCouldShowNothingIsRefused(t *testing.T) {
	target := Target{Shards: []Shard{{Name: "disk", Kinds: []traffic.Kind{traffic.Leases}}}}
	for message, faults := range map[string][]Fault{
		"needs a fault":          nil,
		"which the target lacks": {{MayLose: map[string]history.Loss{"dsik": history.ThisRound}}},
		"leaves the kinds":       {{Shards: []Shard{{Name: "disk"}}}},
		"Moves lacks it":         {{Shards: []Shard{{Name: "other", Kinds: []traffic.Kind{traffic.Leases}}}}},
		"lose everything":        {{MayLose: map[string]history.Loss{"disk": history.Everything}}},
	} {
		_, err := Run(t.Context(), target, faults, Options{})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(message)))
	}
}

func TestAFaultMustFireAndHeal(t *testing.T) {
	yes, no := func(context.Context) error { return nil }, func(context.Context) error { return errors.New("no") }
	for message, c := range map[string]struct{ evidence, healed Evidence }{
		"offers no evidence": {nil, yes},
		"left no mark":       {no, yes},
		"not healed":         {yes, no},
	} {
		r := run{Target: Target{Healed: c.healed}, Options: Options{HealLimit: time.Millisecond}}
		fault := Fault{Inject: func(context.Context) (Evidence, error) { return c.evidence, nil }}
		NewWithT(t).Expect(r.injectAndHeal(t.Context(), fault)).To(MatchError(ContainSubstring(message)))
	}
}

func TestAnAPIServerRestartsOnlyIfTheFaultAsks(t *testing.T) {
	g, process := NewWithT(t), "1"
	yes := func(context.Context) error { return nil }
	r := run{
		Target:  Target{Healed: yes, APIServers: func(context.Context) (string, error) { return process, nil }},
		Options: Options{HealLimit: time.Minute, SettleLimit: time.Minute},
	}
	fault := Fault{Inject: func(context.Context) (Evidence, error) {
		process += "1"
		return yes, nil
	}}
	_, err := r.strike(t.Context(), fault, nil)
	g.Expect(err).To(MatchError("an apiserver restarted: 1 became 11"))
	fault.RestartsAPIServer = true
	g.Expect(r.strike(t.Context(), fault, nil)).Error().NotTo(HaveOccurred())
}

func TestTheLongestGapIsBetweenAcknowledgedWrites(t *testing.T) {
	at := func(to time.Duration, verb history.Verb, outcome history.Outcome) history.Op {
		return history.Op{Span: history.Span{To: to}, Verb: verb, Outcome: outcome}
	}
	NewWithT(t).Expect(longestGap([]history.Op{
		at(21, history.Delete, history.Done), at(10, history.Create, history.Done), at(19, history.Update, history.Done),
		at(13, history.Read, history.Done), at(15, history.Update, history.Unknown),
	})).To(Equal(time.Duration(9)))
}

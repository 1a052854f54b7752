package conditions

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
)

func healthy() Facts {
	shard := func(name string) Shard {
		return Shard{Record: record.Shard{Name: name, Replicas: 3, Phase: record.Formed}, Report: observed.Shard{Available: true, AllHealthy: true},
			Workload: record.Workload{Name: name, TemplateHash: "new"}, Status: stateful.Status{Ready: 3}}
	}
	return Facts{
		Record:     &record.Record{},
		Shards:     []Shard{shard("default"), shard("events")},
		API:        API{Ready: 1, Report: observed.API{Configured: true}},
		Components: []component.Status{{Name: "kube-scheduler", Ready: true, Settled: true}},
	}
}

func TestConditions(t *testing.T) {
	one := []string{"etcd-events-0"}
	down := observed.Shard{Problem: "etcd-events-0 does not answer"}
	for name, c := range map[string]struct {
		isNew  bool
		change func(*Facts)
		// want lists the conditions that differ from a healthy plane's.
		want    string
		message string
	}{
		"healthy": {change: func(*Facts) {}},
		"founding": {true, func(f *Facts) { f.Shards[1].Record.Phase, f.API.Ready = record.Founding, 0 },
			"Available=APIServerUnavailable Progressing=Founding EtcdAvailable=EtcdWaitingForQuorum", "cannot start until every shard serves; shard events"},
		"before the first look": {true, func(f *Facts) {
			f.Shards[1].Record.Phase, f.Shards[1].Report, f.API.Ready = record.Founding, observed.Shard{}, 0
		},
			"Available=APIServerUnavailable Progressing=Founding EtcdAvailable=EtcdWaitingForQuorum SurvivesNodeLoss=MemberMissing", "it is being founded"},
		"the scheduler is still to come": {true, func(f *Facts) { f.Components[0] = component.Status{Name: "kube-scheduler"} },
			"Available=Starting Progressing=RollingOut", "kube-scheduler"},
		"Events are not isolated yet": {true, func(f *Facts) { f.API.Report.Configured = false }, "Available=Starting Progressing=Starting", "not configured"},
		"the scheduler fails later": {false, func(f *Facts) { f.Components[0] = component.Status{Name: "kube-scheduler"} },
			"Progressing=RollingOut Degraded=ComponentUnavailable", "kube-scheduler"},
		"the new scheduler never starts": {false, func(f *Facts) {
			f.Components[0] = component.Status{Name: "kube-scheduler", Ready: true, Reason: component.ProgressDeadlineExceeded}
		}, "Progressing=RollingOut Degraded=ComponentUnavailable", "kube-scheduler"},
		"the events shard is down": {false, func(f *Facts) { f.Shards[1].Report = down },
			"Degraded=ShardUnavailable EtcdAvailable=EtcdWaitingForQuorum SurvivesNodeLoss=MemberMissing", "shard events: etcd-events-0 does not answer"},
		"the default shard is down": {false, func(f *Facts) { f.Shards[0].Report = down },
			"Available=EtcdWaitingForQuorum Degraded=ShardUnavailable EtcdAvailable=EtcdWaitingForQuorum SurvivesNodeLoss=MemberMissing", "shard default"},
		"one member is down": {false, func(f *Facts) { f.Shards[1].Report.AllHealthy = false },
			"Degraded=MemberUnhealthy SurvivesNodeLoss=MemberMissing", "cannot lose another"},
		"one member is new": {false, func(f *Facts) { f.Shards[1].Report.AllHealthy, f.Shards[1].Report.Starting = false, true },
			"Progressing=MemberStarting SurvivesNodeLoss=MemberMissing", "no action"},
		"members share a node": {false, func(f *Facts) { f.Shards[0].Record.Replicas, f.Shards[1].Report.SharedNode = 1, "n1" },
			"SurvivesNodeLoss=MembersShareNode", "shard events: most members run on node n1"},
		"a single member": {false, func(f *Facts) { f.Shards[0].Record.Replicas = 1 }, "SurvivesNodeLoss=SingleMember", "shard default: it has one"},
		"a shard is full": {false, func(f *Facts) {
			f.Shards[1].Report.Finding = heal.Finding{Reason: heal.QuotaExceeded, Message: "raise its quota"}
		}, "Degraded=QuotaExceeded", "raise its quota"},
		"a restart waits": {false, func(f *Facts) { f.Shards[1].Backlog.Due, f.Shards[1].Delay.Reason = one, "a budget" }, "Progressing=RestartWaiting", "because a budget"},
		"paused":          {false, func(f *Facts) { f.PausedUntil, f.Components, f.Shards[1].Backlog.Due = "true", nil, one }, "Progressing=Paused", "pausedUntil"},
		"a bad edit of a running plane": {false, func(f *Facts) { f.Refused, f.Components = &Problem{"InvalidSpec", strings.Repeat("é", 40000)}, nil },
			"ValidConfiguration=InvalidSpec", "é…"},
		"an upgrade": {false, func(f *Facts) {
			f.Record.Upgrade = v1alpha1.UpgradeStatus{From: "a", To: "b", Phase: v1alpha1.UpgradeAPIServers}
		}, "Progressing=Upgrading", "b"},
		"a new key": {false, func(f *Facts) {
			f.Encryption = &v1alpha1.EncryptionStatus{Phase: v1alpha1.EncryptionRewrite, Message: "a webhook"}
		},
			"Progressing=RotatingEncryptionKey", "at Rewrite: a webhook"},
		"an add-on is refused": {false, func(f *Facts) { f.API.Digest, f.API.Report.Hosted.Problem = "new", "a policy" }, "Progressing=ConfiguringCluster", "a policy"},
		"asleep": {false, func(f *Facts) {
			f.Record.Hibernated, f.Quiesced, f.Hibernation, f.API, f.Shards[0].Report = true, true, &Hibernation{}, API{}, observed.Shard{}
		}, "Available=Hibernated EtcdAvailable=Hibernated", "until spec.hibernated is removed"},
		"a second plane": {true, func(f *Facts) { *f = Facts{Refused: &Problem{"NamespaceTaken", "taken"}} },
			"Available=NamespaceTaken ValidConfiguration=NamespaceTaken EtcdAvailable=NamespaceTaken", "taken"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			hcp := &v1alpha1.HostedControlPlane{}
			usual := Status(hcp, healthy())
			hcp.Generation = 7
			facts := healthy()
			facts.Record.Completed = !c.isNew
			c.change(&facts)
			got := Status(hcp, facts).Conditions
			g.Expect(metav1validation.ValidateConditions(got, nil)).To(BeEmpty())
			g.Expect(got).To(HaveEach(HaveField("ObservedGeneration", int64(7))))
			var differing []string
			for _, condition := range got {
				if !slices.Contains(summaryTypes, condition.Type) && condition.Reason != meta.FindStatusCondition(usual.Conditions, condition.Type).Reason {
					differing = append(differing, fmt.Sprintf("%s=%s", condition.Type, condition.Reason))
				}
			}
			g.Expect(strings.Join(differing, " ")).To(Equal(c.want))
			g.Expect(got).To(ContainElement(HaveField("Message", ContainSubstring(c.message))))
		})
	}
}

func TestFailedLookKeepsWhatWasKnown(t *testing.T) {
	g, hcp, facts := NewWithT(t), &v1alpha1.HostedControlPlane{}, healthy()
	facts.Shards[0].Defrag = &v1alpha1.RequestStatus{Request: "1", Phase: v1alpha1.RequestSucceeded}
	hcp.Status = Status(hcp, facts)
	for reason, available := range map[string]string{ReasonReconcileError: "True", ReasonRecordLost: "Unknown"} {
		got := Status(hcp, Facts{Failed: &Problem{Reason: reason}})
		g.Expect(got.Shards).To(Equal(hcp.Status.Shards))
		g.Expect(got.Endpoint).To(Equal(hcp.Status.Endpoint))
		g.Expect(meta.FindStatusCondition(got.Conditions, v1alpha1.ConditionDegraded).Reason).To(Equal(reason))
		g.Expect(meta.FindStatusCondition(got.Conditions, v1alpha1.ConditionAvailable).Status).To(BeEquivalentTo(available))
	}
}

func TestRolloutPhase(t *testing.T) {
	one := []string{"m0"}
	for name, c := range map[string]struct {
		change                func(*Shard)
		phase                 v1alpha1.RolloutPhase
		progressing, degraded string
	}{
		"nothing to do":     {func(*Shard) {}, v1alpha1.RolloutComplete, "AsExpected", "AsExpected"},
		"undone":            {func(s *Shard) { s.Workload.Instead = "old" }, v1alpha1.RolloutComplete, "AsExpected", "AsExpected"},
		"not yet looked at": {func(s *Shard) { s.Stale = true }, v1alpha1.RolloutProgressing, "Reconciling", "AsExpected"},
		"growing":           {func(s *Shard) { s.Report.Resize.Action = resize.AddMember }, v1alpha1.RolloutProgressing, "Reshaping", "AsExpected"},
		"a canary is due":   {func(s *Shard) { s.Backlog.Due, s.Backlog.Held = one, one }, v1alpha1.RolloutProgressing, "RestartingMembers", "AsExpected"},
		"held":              {func(s *Shard) { s.Backlog.Held = one }, v1alpha1.RolloutHeld, "AsExpected", "AsExpected"},
		"no such class":     {func(s *Shard) { s.Backlog.Due, s.Delay.NeedsPerson = one, true }, v1alpha1.RolloutStalled, "AsExpected", "ChangeBlocked"},
		"too low a quota":   {func(s *Shard) { s.Report.Resize.Action = resize.Refuse }, v1alpha1.RolloutStalled, "AsExpected", "ChangeBlocked"},
		"rolled back":       {func(s *Shard) { s.Workload.Rejected = "why" }, v1alpha1.RolloutStalled, "AsExpected", "RolledBack"},
		"stuck":             {func(s *Shard) { s.Report.AllHealthy, s.Report.Stuck = false, "new" }, v1alpha1.RolloutStalled, "AsExpected", "MemberUnhealthy"},
	} {
		t.Run(name, func(t *testing.T) {
			g, facts := NewWithT(t), healthy()
			s := &facts.Shards[1]
			c.change(s)
			facts.Components = append(facts.Components, component.Status{Name: s.Workload.Name, Ready: true, Settled: len(s.Backlog.Due)+len(s.Backlog.Held) == 0})
			got := Status(&v1alpha1.HostedControlPlane{}, facts)
			g.Expect(got.Shards[1].Rollout.Phase).To(Equal(c.phase))
			g.Expect(meta.FindStatusCondition(got.Conditions, v1alpha1.ConditionProgressing).Reason).To(Equal(c.progressing))
			g.Expect(meta.FindStatusCondition(got.Conditions, v1alpha1.ConditionDegraded).Reason).To(Equal(c.degraded))
		})
	}
}

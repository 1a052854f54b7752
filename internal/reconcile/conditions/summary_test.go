package conditions

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

var update = flag.Bool("update", false, "rewrite the golden file; read the diff afterwards")

// statusesFile is what hack/gitops gives to kstatus and to the health check for Argo CD.
const statusesFile = "testdata/statuses.yaml"

func pause(f *Facts) { f.PausedUntil, f.Components = "true", nil }

func hibernate(f *Facts) {
	f.Record.Hibernated, f.Quiesced, f.Hibernation, f.API, f.Shards[0].Report = true, true, &Hibernation{}, API{}, observed.Shard{}
}

func loseMember(f *Facts) {
	f.Shards[1].Report.AllHealthy, f.Shards[1].Report.Problem = false, "etcd-events-0 does not answer"
}

func expose(f *Facts) {
	f.Record.Addresses.Exposed, f.Exposure = true, Exposure{Judged: true, Waiting: "the Service has no address"}
}

// Each is an edit, to generation 2, of a plane that was healthy.
var summaryCases = map[string]struct {
	change func(*Facts)
	want   string
}{
	"healthy": {func(*Facts) {}, "Ready=AsExpected"},
	"founding": {func(f *Facts) {
		f.Record.Completed, f.Shards[1].Record.Phase, f.API.Ready = false, record.Founding, 0
	}, "Reconciling=Founding"},
	"restarting":           {func(f *Facts) { f.Shards[1].Backlog.Due = []string{"etcd-events-0"} }, "Reconciling=RestartingMembers"},
	"without an apiserver": {func(f *Facts) { f.API.Ready = 0 }, "Reconciling=APIServerUnavailable"},
	"without an address":   {expose, "Reconciling=AwaitingAddress"},
	"without a member":     {loseMember, "Reconciling=MemberUnhealthy"},
	"replacing a member": {func(f *Facts) {
		f.Shards[1].Report.Finding = heal.Finding{Reason: heal.ReplacingMember, Message: "etcd-events-0 is being replaced"}
	}, "Reconciling=ReplacingMember"},
	"without a quorum": {func(f *Facts) {
		f.Shards[1].Report = observed.Shard{Finding: heal.Finding{Reason: heal.QuorumLost, Message: "recover it"}}
	}, "Stalled=QuorumLost"},
	"rolled back": {func(f *Facts) { f.Shards[1].Workload.Rejected = "a member did not start" }, "Stalled=RolledBack"},
	"refused":     {func(f *Facts) { f.Refused, f.Components = &Problem{ReasonInvalidSpec, "spec.version is too low"}, nil }, "Stalled=InvalidSpec"},
	"with an unsupported field": {func(f *Facts) {
		f.Unsupported = field.ErrorList{field.Forbidden(field.NewPath("spec", "x"), "remove it")}
	}, "Ready=AsExpected"},
	"with an overdue backup": {func(f *Facts) {
		f.Backups.Overdue = &metav1.Condition{Type: v1alpha1.ConditionBackupOverdue, Status: metav1.ConditionTrue, Reason: "Overdue"}
	}, "Ready=AsExpected"},
	"after a failed read":           {func(f *Facts) { *f = Facts{Failed: &Problem{ReasonReconcileError, "timeout"}} }, "Reconciling=ReconcileFailed"},
	"without its record":            {func(f *Facts) { *f = Facts{Failed: &Problem{ReasonRecordLost, "restore it"}} }, "Stalled=RecordLost"},
	"paused":                        {pause, "Ready=Paused"},
	"paused from the start":         {func(f *Facts) { *f = Facts{PausedUntil: "true"} }, "Ready=Paused"},
	"paused without a member":       {func(f *Facts) { pause(f); loseMember(f) }, "Stalled=MemberUnhealthy"},
	"quiesced":                      {func(f *Facts) { f.Quiesced, f.API = true, API{} }, "Ready=Quiesced"},
	"hibernating":                   {func(f *Facts) { hibernate(f); f.Hibernation.Waiting = "its pods to end" }, "Reconciling=Hibernating"},
	"hibernated":                    {hibernate, "Ready=Hibernated"},
	"hibernated without an address": {func(f *Facts) { hibernate(f); expose(f) }, "Ready=Hibernated"},
	"deleting":                      {func(f *Facts) { f.Deleting = true }, "Reconciling=Deleting"},
}

func completedAndHealthy() Facts {
	f := healthy()
	f.Record.Completed = true
	return f
}

func TestSummary(t *testing.T) {
	statuses := map[string]v1alpha1.HostedControlPlaneStatus{}
	for name, c := range summaryCases {
		g, hcp, facts := NewWithT(t), &v1alpha1.HostedControlPlane{ObjectMeta: metav1.ObjectMeta{Generation: 1}}, completedAndHealthy()
		hcp.Status = Status(hcp, facts)
		hcp.Generation++
		c.change(&facts)
		hcp.Status = Status(hcp, facts)
		g.Expect(metav1validation.ValidateConditions(hcp.Status.Conditions, nil)).To(BeEmpty(), name)
		g.Expect(trueSummaries(hcp.Status)).To(ConsistOf(c.want), name)
		g.Expect(meta.FindStatusCondition(hcp.Status.Conditions, v1alpha1.ConditionReady)).To(HaveField("ObservedGeneration", hcp.Generation), name)
		g.Expect(Status(hcp, facts)).To(Equal(hcp.Status), "%s: a second pass writes nothing", name)
		g.Expect(trueSummaries(Status(hcp, completedAndHealthy()))).To(ConsistOf("Ready=AsExpected"), "%s, then healthy", name)

		for i := range hcp.Status.Conditions {
			hcp.Status.Conditions[i].LastTransitionTime = metav1.Unix(0, 0)
		}
		statuses[name] = v1alpha1.HostedControlPlaneStatus{ObservedGeneration: hcp.Status.ObservedGeneration, Conditions: hcp.Status.Conditions}
	}

	g := NewWithT(t)
	got, err := yaml.Marshal(statuses)
	g.Expect(err).NotTo(HaveOccurred())
	if *update {
		g.Expect(os.WriteFile(statusesFile, got, 0o600)).To(Succeed())
	}
	want, err := os.ReadFile(statusesFile)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cmp.Diff(string(want), string(got))).To(BeEmpty(), "if this is meant, run go test -update, and then the tests of hack/gitops")
}

func TestRotationThatAwaitsAPersonIsStalled(t *testing.T) {
	status := Status(&v1alpha1.HostedControlPlane{}, completedAndHealthy())
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{Type: v1alpha1.ConditionProgressing, Status: metav1.ConditionTrue, Reason: ReasonAwaitingConfirmation})
	summarize(&status, 0)
	NewWithT(t).Expect(trueSummaries(status)).To(ConsistOf("Stalled=AwaitingConfirmation"))
}

func trueSummaries(status v1alpha1.HostedControlPlaneStatus) (found []string) {
	for _, c := range status.Conditions {
		if slices.Contains(summaryTypes, c.Type) && c.Status == metav1.ConditionTrue {
			found = append(found, c.Type+"="+c.Reason)
		}
	}
	return found
}

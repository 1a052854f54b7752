package stateful_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
)

func parallel(d db) db {
	d.PodManagement = appsv1.ParallelPodManagement
	return d
}

func TestRecreationKeepsPodsClaimsAndHistory(t *testing.T) {
	c := newCluster(t)
	d := withClaims("1Gi", elastic)
	c.settle(d)
	first := c.set().UID
	d.Image, d.PodLabels = "v2", map[string]string{"app": "db", "tier": "data"}
	c.settle(d)
	c.Expect(c.set().UID).To(Equal(first), "a mutable field is updated in place")
	c.Expect(c.identities()).To(HaveLen(3 + 3 + 2))

	c.freeze()
	for _, edit := range []func(){
		func() { d = parallel(d) },
		func() { d.Selector = map[string]string{"tier": "data"} },
		func() { d.PerReplica = withClaims("512Mi", elastic).PerReplica },
		func() { d.PerReplica = withClaims("512Mi", "").PerReplica },
		func() { d.Strategy, d.PodManagement = stateful.Partitioned(2), appsv1.OrderedReadyPodManagement },
	} {
		before := c.set().UID
		edit()
		c.Eventually(func(g Gomega) {
			status := c.status(d)
			c.Expect(status.Ready).To(BeTrue(), "dependants are never held back, but: %s", status.Message)
			g.Expect(status.Settled).To(BeTrue(), status.Message)
		}).Should(Succeed())
		c.settle(d)
		c.Expect(c.set().UID).NotTo(Equal(before))
	}
	c.Expect(c.claims()).To(HaveEach(HaveField("Labels", HaveKeyWithValue(stateful.StorageIDLabel, c.set().Labels[stateful.StorageIDLabel]))))
}

func TestRecreationSurvivesACrashAtEachWrite(t *testing.T) {
	c := newCluster(t)
	d, other := withClaims("1Gi", elastic), parallel(withClaims("1Gi", elastic))
	c.settle(d)
	c.freeze()
	var survived []string
	for n := 1; ; n++ {
		d, other = other, d
		before, writes := c.set().UID, 0
		crashed := c.crashAfter(func(req *http.Request) bool {
			if writes++; writes == n {
				survived = append(survived, req.Method+" "+req.URL.Path)
			}
			return writes == n
		})
		c.Eventually(func() bool { return c.status(d).Settled && len(c.requests) == 0 || crashed() }).Should(BeTrue())
		c.restart()
		c.settle(d)
		c.Expect(c.set().UID).NotTo(Equal(before))
		c.Expect(c.set().Spec.PodManagementPolicy == appsv1.ParallelPodManagement).To(Equal(d.PodManagement != ""))
		c.Expect(c.revisions()).To(ConsistOf(HaveField("OwnerReferences", ConsistOf(HaveField("UID", c.set().UID)))))
		if !crashed() {
			break
		}
	}
	// The refused update, the dry run, four owners added, the deletion, the creation, four removed.
	c.Expect(len(survived)).To(BeNumerically(">=", 12), "%q", survived)
	c.Expect(survived).To(ContainElement(MatchRegexp("^DELETE .*/statefulsets/db$")))
}

// orphan starts a re-creation, and leaves it with the StatefulSet gone.
func (c *cluster) orphan(d db) {
	c.t.Helper()
	crashed := c.crashAfter(func(req *http.Request) bool { return req.Method == http.MethodDelete })
	c.status(d)
	c.Expect(crashed()).To(BeTrue())
	c.restart()
	c.Eventually(c.set).Should(HaveField("UID", BeEmpty()))
	c.Expect(readyPods(c.pods())).To(Equal(3))
}

func TestNothingButClaimsOutlivesAnUnfinishedRecreation(t *testing.T) {
	for name, end := range map[string]func(*cluster){
		"the owner is deleted": func(c *cluster) { c.Expect(c.admin.Delete(c.t.Context(), c.owner)).To(Succeed()) },
		"the engine deletes": func(c *cluster) {
			c.Eventually(func() (bool, error) { return c.engine.Delete(c.t.Context(), c.owner) }).Should(BeTrue())
		},
		"the component leaves the plan": func(c *cluster) { c.Expect(c.try()).Error().NotTo(HaveOccurred()) },
		"it is removed": func(c *cluster) {
			c.Eventually(func() (bool, error) {
				c.runNodes()
				return stateful.Remove(c.t.Context(), c.admin, c.key("db"))
			}).Should(BeTrue())
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.settle(withClaims("1Gi", elastic))
			c.orphan(parallel(withClaims("1Gi", elastic)))
			end(c)
			c.Eventually(func() []corev1.Pod { c.runNodes(); return c.pods() }).Should(BeEmpty())
			c.Eventually(c.revisions).Should(BeEmpty())
			c.Expect(c.identities()).To(HaveLen(3))
			c.Expect(c.claims()).To(HaveLen(3))
		})
	}
}

func TestOrphansOfAStatefulComponentAreKeptUntilDelete(t *testing.T) {
	c := newCluster(t)
	c.settle(db{})
	c.orphan(parallel(db{}))
	// Held, so that only the inventory changes.
	c.Expect(c.try(parallel(db{}).component().With(component.Stateful).After("late"), late())).Error().NotTo(HaveOccurred())
	c.freeze()
	c.Eventually(func() (component.Report, error) { return c.try() }).Should(
		HaveField("Changes", ContainElement(component.Change{Kind: "StatefulSet", Name: "db", Action: component.Kept})))
	c.always()
	c.Eventually(func() (bool, error) { return c.engine.Delete(t.Context(), c.owner) }).Should(BeTrue())
	c.Expect(c.identities()).To(BeEmpty())
}

func late() *component.Component {
	return component.New("late", folder("{apiVersion: v1, kind: ConfigMap, metadata: {name: late}}"), 0).ReadyIf(false, "ever")
}

func TestTheSetIsUsableWhileItIsAway(t *testing.T) {
	c := newCluster(t)
	c.settle(db{})
	c.freeze()
	c.orphan(parallel(db{}))

	history, err := stateful.History(t.Context(), c.admin, &appsv1.StatefulSet{ObjectMeta: c.meta("db")})
	c.Expect(err).NotTo(HaveOccurred())
	c.Expect(history).To(ConsistOf(HaveField("Template.Spec.Containers", ConsistOf(HaveField("Image", "v1")))))

	c.await(db{Selector: map[string]string{"app": "other"}}, "the selector app=other would not match Pod/db-0")
	c.Expect(c.set().UID).To(BeEmpty())
	c.settle(db{})
}

func TestRefusedRecreationChangesNothing(t *testing.T) {
	canary := db{Image: "v2", Spec: stateful.Spec{Strategy: stateful.Partitioned(2)}}
	heldClaims := withClaims("1Gi", elastic)
	heldClaims.Strategy = stateful.Partitioned(1)
	for name, test := range map[string]struct {
		from, to db
		prepare  func(*cluster)
		want     string
	}{
		"another selector": {to: db{Selector: map[string]string{"app": "other"}},
			want: "to change selector it must be re-created, but the selector app=other would not match Pod/db-0"},
		"an invalid replacement":       {to: parallel(db{RestartPolicy: "Never"}), want: "restartPolicy"},
		"a canary under way":           {from: canary, to: parallel(canary), want: "its partition could not hold Pod/db-0"},
		"a canary in the same edit":    {to: parallel(canary), want: "its partition could not hold Pod/db-0"},
		"new claims under a partition": {to: heldClaims, want: "its partition could not hold Pod/db-0"},
		"claims that die with the set": {to: parallel(db{}), want: "its claims are set to be deleted with it", prepare: func(c *cluster) {
			c.patch(c.set(), `{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Delete"}}}`)
		}},
		"a policy against new sets": {to: parallel(db{}), want: "the policy says no", prepare: func(c *cluster) { c.forbid(admissionv1.Create) }},
		"a policy against updates":  {to: db{Image: "v2"}, want: "the policy says no", prepare: func(c *cluster) { c.forbid(admissionv1.Update) }},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.settle(db{})
			c.settle(test.from)
			if test.prepare != nil {
				test.prepare(c)
			}
			before, pods := c.set(), c.pods()
			report, err := c.try(test.to.component())
			c.Expect(err).To(MatchError(ContainSubstring(test.want)))
			c.Expect(report.Components).To(ConsistOf(And(
				HaveField("Ready", true), HaveField("Settled", false), HaveField("Message", ContainSubstring(test.want)))))
			c.Expect(c.set()).To(And(HaveField("UID", before.UID), HaveField("Generation", before.Generation), HaveField("DeletionTimestamp", BeNil())))
			c.Expect(c.pods()).To(Equal(pods))
		})
	}
}

// forbid has an admission policy refuse one operation on the namespace's StatefulSets.
func (c *cluster) forbid(operation admissionv1.OperationType) {
	ctx, name := c.t.Context(), metav1.ObjectMeta{Name: c.owner.Namespace}
	c.Expect(c.admin.Create(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"statefulsets"}},
		}}}},
		Validations: []admissionv1.Validation{{Expression: fmt.Sprintf("request.namespace != %q", name.Name), Message: "the policy says no"}},
	}})).To(Succeed())
	c.Expect(c.admin.Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}})).To(Succeed())
	c.Eventually(func() error {
		if operation == admissionv1.Update {
			return c.admin.Update(ctx, c.set(), client.DryRunAll)
		}
		return c.admin.Create(ctx, &appsv1.StatefulSet{ObjectMeta: c.meta("probe"), Spec: c.set().Spec}, client.DryRunAll)
	}).Should(MatchError(ContainSubstring("the policy says no")))
}

func TestChangesThatPodsMustRestartFor(t *testing.T) {
	for _, policy := range []appsv1.PodManagementPolicyType{appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement} {
		t.Run(string(policy), func(t *testing.T) {
			c := newCluster(t)
			d := db{Spec: stateful.Spec{PodManagement: policy}}
			c.settle(d)
			c.keepTwoReady()

			d.PerReplica = withClaims("1Gi", elastic).PerReplica
			c.settle(d)
			c.Expect(c.pods()).To(HaveEach(HaveField("Spec.Volumes", ConsistOf(HaveField("PersistentVolumeClaim", Not(BeNil()))))))

			d.PerReplica, d.Service = nil, "peers"
			c.settle(d)
			c.Expect(c.pods()).To(HaveEach(And(
				HaveField("Spec.Subdomain", "peers"), HaveField("Spec.Volumes", ConsistOf(HaveField("EmptyDir", Not(BeNil())))))))
			c.Expect(list(c, &corev1.ServiceList{}).Items).To(ConsistOf(HaveField("Name", "peers")))
			c.Expect(c.claims()).To(And(HaveLen(3), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
		})
	}
}

// Callers that order their own restarts rely on this behaviour of the StatefulSet controller.
func TestAPodWithoutItsClaimKeepsLaterPodsFromReturning(t *testing.T) {
	c := newCluster(t)
	d := parallel(db{Spec: stateful.Spec{Strategy: stateful.Strategy{Type: stateful.OnDelete}}})
	c.settle(d)
	d.PerReplica = withClaims("1Gi", elastic).PerReplica
	c.await(d, "Pod/db-0 must restart to get its claim data-db-0")
	c.Eventually(func() []corev1.Pod { c.status(d); return c.pods() }).Should(HaveEach(HaveField("OwnerReferences", ConsistOf(HaveField("Kind", "StatefulSet")))))

	c.deletePod("db-2")
	c.Eventually(func() []corev1.Pod { c.status(d); return c.pods() }).Should(HaveLen(2))
	c.Consistently(func() []corev1.Pod { c.status(d); return c.pods() }, "500ms", poll).Should(HaveLen(2))

	c.deletePod("db-0")
	c.Eventually(func() int { c.status(d); return readyPods(c.pods()) }).Should(Equal(3))
	c.deletePod("db-1")
	c.settle(d)
}

func (c *cluster) deletePod(name string) {
	c.t.Helper()
	c.Expect(c.admin.Delete(c.t.Context(), &corev1.Pod{ObjectMeta: c.meta(name)})).To(Succeed())
}

func TestDeclareTakesOverARunningStatefulSet(t *testing.T) {
	c := newCluster(t)
	c.Eventually(func() (component.Report, error) { return c.try(db{}.plain()) }).Should(HaveField("Components", ConsistOf(HaveField("Settled", true))))
	c.keepTwoReady()
	c.settle(db{})
	c.Expect(c.pods()).To(HaveEach(HaveField("Spec.Subdomain", "db-headless")))
}

func TestDeleteStopsPodsThatWereAdoptedAMomentAgo(t *testing.T) {
	c := newCluster(t)
	c.settle(db{})
	c.orphan(parallel(db{}))
	c.crashAfter(func(*http.Request) bool { return true })
	c.Eventually(func() *appsv1.StatefulSet { c.status(parallel(db{})); return c.set() }).Should(HaveField("UID", Not(BeEmpty())))
	c.Eventually(c.pods).Should(HaveEach(HaveField("OwnerReferences", HaveLen(2))))

	c.restart()
	c.Eventually(func() (bool, error) { return c.engine.Delete(t.Context(), c.owner) }).Should(BeTrue())
	c.Expect(c.identities()).To(BeEmpty())
}

func TestAnAbandonedRecreationLeavesNoTrace(t *testing.T) {
	c := newCluster(t)
	c.settle(db{})
	before := c.set().UID
	c.freeze()
	c.crashAfter(func(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, "/pods/db-1") })
	c.status(parallel(db{}))
	c.Expect(c.pods()[1].OwnerReferences).To(HaveLen(2))

	c.restart()
	c.settle(db{})
	c.Expect(c.set().UID).To(Equal(before))
}

func TestRecreationWaitsForOtherFinalizers(t *testing.T) {
	c := newCluster(t)
	c.settle(db{})
	c.freeze()
	c.patch(c.set(), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	c.status(parallel(db{}))
	c.Eventually(c.set).Should(HaveField("Finalizers", ConsistOf("example.com/hold")))
	c.Expect(c.await(parallel(db{}), "is being deleted, and waits for example.com/hold").Ready).To(BeTrue())

	c.patch(c.set(), `{"metadata":{"finalizers":null}}`)
	c.settle(parallel(db{}))
}

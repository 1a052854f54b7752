//go:build e2e

package e2e

import (
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	auditlog "github.com/shardplane/shardplane/examples/auditlog/api"
)

// addOnSeed leaves files of every kind. The sparse one makes the copy last long enough to be killed.
const addOnSeed = `
mkdir -p files/shared files/locked; cd files
head -c 100000 /dev/urandom >shared/random; ln shared/random hard; ln -s shared/random soft; ln -s /nowhere dangling
echo secret >locked/key; echo tool >tool; mkfifo pipe
chmod 400 locked/key; chmod 500 locked; chmod 2770 shared; chmod 6751 tool
touch -t 200102030405 tool shared locked
cd ..; echo head >sparse; truncate -s 1G sparse
`

const addOnListing = `
find files sparse | sort | xargs stat -c '%N %f %u:%g %Y'
find files sparse -type f | sort | xargs stat -c '%n %s bytes, %h names'
find files -type f | sort | xargs sha256sum; head -c 4096 sparse | sha256sum
`

func TestAddOn(t *testing.T) {
	if testing.Short() {
		t.Skip("takes minutes")
	}
	a := installAddOn(t)
	var files string
	for _, s := range []struct {
		name string
		run  func(*testing.T, *WithT)
	}{
		{"runs as a Deployment", func(_ *testing.T, g *WithT) { files = a.startAsDeployment(g) }},
		{"resumes a killed copy", a.migrate},
		{"keeps its files", func(_ *testing.T, g *WithT) {
			for _, claim := range []string{"data-audit-0", "data-audit-1", "audit"} {
				g.Expect(a.shell(g, claim, addOnListing)).To(Equal(files), claim)
			}
		}},
		{"writes only to pod 0", a.writeToPod0},
		{"outlives the old claim", a.deleteOldClaim},
		{"stops at a bad image", a.badImage},
		{"holds a partition", a.partition},
		{"grows around its pods", a.grow},
	} {
		if !t.Run(s.name, func(t *testing.T) { s.run(t, NewWithT(t)) }) {
			a.dump(t)
			return
		}
	}
}

func (a *addOn) startAsDeployment(g *WithT) (files string) {
	// The copy must get through without a policy of the author's.
	g.Expect(kube.Create(a.ctx, &networkingv1.NetworkPolicy{ObjectMeta: a.meta("deny-ingress")})).To(Succeed())
	open := &networkingv1.NetworkPolicy{ObjectMeta: a.meta("store")}
	open.Spec.PodSelector.MatchLabels, open.Spec.Ingress = map[string]string{"app": "audit"}, []networkingv1.NetworkPolicyIngressRule{{}}
	g.Expect(kube.Create(a.ctx, open)).To(Succeed())

	log := &auditlog.AuditLog{ObjectMeta: a.meta("audit"), Spec: auditlog.Spec{Workload: auditlog.Deployment, StorageClassName: new("expandable")}}
	g.Eventually(func() error { return kube.Create(a.ctx, log) }).Should(Succeed())
	a.awaitSettled(g)
	g.Eventually(a.write).Should(HaveField("Status", http.StatusOK))
	files = a.shell(g, "audit", addOnSeed+addOnListing)
	g.Expect(files).To(ContainSubstring("files/hard 100000 bytes, 2 names"))
	return files
}

func (a *addOn) migrate(t *testing.T, g *WithT) {
	oldNode := a.pods(g, client.MatchingLabels{"app": "audit"})[0].Spec.NodeName
	jobPods := func() []corev1.Pod { return a.pods(g, client.MatchingLabels{"shardplane.io/copies-for": "audit"}) }
	a.edit(g, `{"workload":"StatefulSet","replicas":2}`)
	// Write for as long as the Deployment takes writes.
	for refused := false; !refused; {
		g.Expect(len(a.acked)).To(BeNumerically("<", 2000), "the Deployment still takes writes")
		refused = !addOnSucceeds(func(g Gomega) { g.Expect(a.write(g).Status).To(Equal(http.StatusOK)) })
	}

	var copying string
	g.Eventually(func() string {
		for _, copying = range []string{"audit-0", "audit-1"} {
			if text, _ := a.logs(copying, corev1.PodLogOptions{Container: "migration-gate"}); regexp.MustCompile(`copying \d+`).MatchString(text) {
				return text
			}
		}
		return ""
	}).WithPolling(100 * time.Millisecond).ShouldNot(BeEmpty())
	for _, pod := range append(jobPods(), *a.pod(g, copying)) {
		g.Expect(kube.Delete(a.ctx, &pod, client.GracePeriodSeconds(1))).To(Succeed())
	}
	a.awaitSettled(g)

	text, err := a.logs(copying, corev1.PodLogOptions{Container: "migration-gate"})
	g.Expect(err).NotTo(HaveOccurred())
	match := regexp.MustCompile(`kept (\d+) bytes`).FindStringSubmatch(text)
	g.Expect(match).NotTo(BeNil(), "the copy was over before it was killed; the gate says:\n%s", text)
	g.Expect(strconv.Atoi(match[1])).To(BeNumerically(">", 0))
	nodes := []string{a.pod(g, "audit-0").Spec.NodeName, a.pod(g, "audit-1").Spec.NodeName}
	g.Expect(nodes).To(ContainElement(Not(Equal(oldNode))), "no copy crossed nodes")
	t.Logf("%s kept %s bytes of the killed copy; from %s to %v; %d acknowledged writes", copying, match[1], oldNode, nodes, len(a.acked))

	a.expectEvents(g, "audit-0", "audit-1")
	g.Expect(a.get("audit", &appsv1.Deployment{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	var jobs batchv1.JobList
	g.Expect(kube.List(a.ctx, &jobs, client.InNamespace(a.ns))).To(Succeed())
	g.Expect(jobs.Items).To(BeEmpty())
}

func (a *addOn) writeToPod0(_ *testing.T, g *WithT) {
	g.Eventually(a.endpoints).WithArguments("audit").Should(ConsistOf("audit-0", "audit-1"))
	g.Expect(a.endpoints(g, "audit-rw")).To(ConsistOf("audit-0"))
	g.Eventually(a.write).Should(HaveField("Status", http.StatusOK))
	for range 40 {
		g.Expect(a.write(g)).To(Equal(addOnAnswer{Status: http.StatusOK, ServedBy: "audit-0"}))
	}
	// The Service for all replicas would not have done.
	g.Eventually(func(g Gomega) addOnAnswer { return a.post(g, a.toService(g, "audit"), "write-token") }).
		WithPolling(50 * time.Millisecond).Should(And(HaveField("Status", http.StatusMisdirectedRequest), HaveField("ServedBy", "audit-1")))
	g.Expect(a.post(g, a.toService(g, "audit-rw"), "read-token")).To(HaveField("Status", http.StatusUnauthorized))
	a.expectEvents(g, "audit-0", "audit-1")
}

func (a *addOn) deleteOldClaim(_ *testing.T, g *WithT) {
	before := a.replicaUIDs(g)
	g.Expect(kube.Delete(a.ctx, &corev1.PersistentVolumeClaim{ObjectMeta: a.meta("audit")})).To(Succeed())
	g.Eventually(a.get).WithArguments("audit", &corev1.PersistentVolumeClaim{}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	a.edit(g, `{"replicas":3}`)
	a.awaitSettled(g)
	a.expectEvents(g, "audit-2")
	g.Expect(a.replicaUIDs(g)).To(And(HaveKeyWithValue("audit-0", before["audit-0"]), HaveKeyWithValue("audit-1", before["audit-1"])))
}

func (a *addOn) badImage(t *testing.T, g *WithT) {
	before := a.replicaUIDs(g)
	a.edit(g, `{"image":"shardplane.invalid/auditlog:missing"}`)
	g.Eventually(a.progress).Should(ContainSubstring("Pod/audit-2 cannot pull shardplane.invalid/auditlog:missing"))
	t.Log(a.progress(g))
	g.Expect(a.write(g)).To(HaveField("Status", http.StatusOK))
	a.edit(g, `{"image":null}`)
	a.awaitSettled(g)
	g.Expect(a.replicaUIDs(g)).To(And(HaveKeyWithValue("audit-0", before["audit-0"]), HaveKeyWithValue("audit-1", before["audit-1"])))
	a.expectEvents(g, "audit-2")
}

func (a *addOn) partition(_ *testing.T, g *WithT) {
	revisions := func(g Gomega) (all []string) {
		for _, name := range []string{"audit-0", "audit-1", "audit-2"} {
			pod := a.pod(g, name)
			g.Expect(isReady(*pod)).To(BeTrue())
			all = append(all, pod.Labels[appsv1.StatefulSetRevisionLabel])
		}
		return all
	}
	old := revisions(g)[0]
	a.edit(g, `{"partition":2}`)
	a.awaitSettled(g)
	// The operator renews a certificate that is gone, which changes the pods' template.
	var secret corev1.Secret
	g.Expect(a.get("audit", &secret)).To(Succeed())
	secret.Data["tls.crt"] = nil
	g.Expect(kube.Update(a.ctx, &secret)).To(Succeed())
	canary := HaveExactElements(old, old, Not(Equal(old)))
	g.Eventually(revisions).Should(canary)
	g.Consistently(revisions, "3s").Should(canary)
	a.awaitSettled(g)

	a.edit(g, `{"partition":0}`)
	g.Eventually(revisions).Should(HaveEach(Not(Equal(old))))
	a.awaitSettled(g)
	a.expectEvents(g, "audit-0", "audit-1", "audit-2")
}

func (a *addOn) grow(_ *testing.T, g *WithT) {
	pods := a.replicaUIDs(g)
	var before, after appsv1.StatefulSet
	g.Expect(a.get("audit", &before)).To(Succeed())
	a.edit(g, `{"size":"2Gi"}`)
	a.awaitSettled(g)
	g.Expect(a.get("audit", &after)).To(Succeed())
	g.Expect(after.UID).NotTo(Equal(before.UID))
	g.Expect(a.replicaUIDs(g)).To(Equal(pods))
	for pod := range pods {
		var claim corev1.PersistentVolumeClaim
		g.Expect(a.get("data-"+pod, &claim)).To(Succeed())
		g.Expect(claim.Status.Capacity.Storage().String()).To(Equal("2Gi"))
		g.Expect(a.pod(g, pod).OwnerReferences).To(ContainElement(HaveField("UID", after.UID)))
	}
	g.Expect(a.write(g)).To(HaveField("Status", http.StatusOK))
	a.expectEvents(g, "audit-0", "audit-1", "audit-2")
}

// addOnSucceeds runs assertions whose failure is no failure of the test.
func addOnSucceeds(assertions func(Gomega)) bool {
	return NewGomega(func(string, ...int) {}).Eventually(assertions).WithTimeout(time.Nanosecond).Should(Succeed())
}

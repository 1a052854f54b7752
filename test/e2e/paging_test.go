//go:build e2e

package e2e

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/symptoms"
)

func (p *hosted) symptoms(g Gomega) string { return symptoms.Of(p.current(g).Status.Conditions) }

func (p *hosted) operatorLog(g Gomega) (lines []string) {
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(operatorNamespace)
	log, err := pods.GetLogs(p.leadingOperator(g), &corev1.PodLogOptions{Container: "operator"}).DoRaw(p.ctx)
	g.Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(strings.Split(string(log), "\n"), func(line string) bool { return !strings.Contains(line, p.ns) })
}

func drainedMemberPages(g *WithT, p *hosted) {
	p.givenLeasesOnDoomed(g)
	g.Eventually(p.symptoms).Should(Equal(symptoms.None))
	api, logged := p.api(g), len(p.operatorLog(g))

	cordon(g, true, doomed)
	defer cordon(g, false, doomed)
	g.Expect(p.evict(p.pod(g, onlyLeases))).To(Succeed())
	g.Eventually(p.symptoms).Should(Equal(symptoms.MemberDown))
	since := func(kind string) time.Time {
		return meta.FindStatusCondition(p.current(g).Status.Conditions, kind).LastTransitionTime.Time
	}
	g.Expect(since(v1alpha1.ConditionDegraded)).To(BeTemporally("<=", since(v1alpha1.ConditionEtcdAvailable).Add(30*time.Second)))
	g.Expect(p.degraded()(g)).To(ContainSubstring("which is cordoned; run `kubectl uncordon " + doomed + "`"))
	g.Expect(p.command("status")).To(MatchRegexp(`^single: [^\n]*Degraded`))
	g.Expect(shardplane(p.ctx, "list", "-n", p.ns)).To(ContainSubstring("ShardUnavailable"))

	cordon(g, false, doomed)
	g.Eventually(p.symptoms).WithPolling(closely).Should(Equal(symptoms.None))
	ctx, cancel := context.WithTimeout(p.ctx, 3*time.Second)
	defer cancel()
	g.Expect(leases.write(ctx, api, "at-once")).To(Succeed())
	g.Expect(p.operatorLog(g)[logged:]).To(And(
		ContainElement(ContainSubstring("which is cordoned")), ContainElement(ContainSubstring("every shard has a quorum"))))
}

func refusedLeasesPage(g *WithT, p *hosted) {
	p.givenLeasesOnDoomed(g)
	containers.allow(deaths.LostLeases)
	webhooks, dead := p.api(g).AdmissionregistrationV1().ValidatingWebhookConfigurations(), symptoms.LeaseWebhook()
	g.Expect(webhooks.Create(p.ctx, dead, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	g.Eventually(p.symptoms).Should(Equal(symptoms.LeasesRefused))
	g.Expect(p.degraded()(g)).To(ContainSubstring(dead.Webhooks[0].Name))

	g.Expect(webhooks.Delete(p.ctx, dead.Name, metav1.DeleteOptions{})).To(Succeed())
	g.Eventually(p.symptoms).Should(Equal(symptoms.None))
}

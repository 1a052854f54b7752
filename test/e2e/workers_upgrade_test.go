//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const upgradeFrom, upgradeTo = "v1.33.4", "v1.34.3"

func (s *site) upgrades(g *WithT, p *hosted) {
	s.givenPod(g, p)
	api := p.api(g)
	g.Expect(api.Discovery().ServerVersion()).To(HaveField("GitVersion", HavePrefix(upgradeFrom)))
	p.undisturbed(g, func() {
		p.underWrites(g, func() {
			p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Version = upgradeTo })
			p.followUpgrade(g, api)
			p.awaitSettled(g)
		}, configMaps, leases)
	})
	g.Expect(api.Discovery().ServerVersion()).To(HaveField("GitVersion", HavePrefix(upgradeTo)))
	g.Eventually(p.addOnPods).WithArguments(api, "kube-proxy").Should(HaveExactElements(And(Satisfy(isReady), Satisfy(upgraded))))
	s.expectTunnel(g, p)
	s.podReachesAPI(g, p)

	for version, refusal := range map[string]string{upgradeFrom: "cannot be lowered", "v1.36.0": "cannot skip a minor version"} {
		hcp := p.current(g)
		hcp.Spec.Version = version
		g.Expect(kube.Update(p.ctx, hcp)).To(And(MatchError(apierrors.IsInvalid, "invalid"), MatchError(ContainSubstring(refusal))))
	}
}

func upgraded(pod corev1.Pod) bool {
	return strings.HasSuffix(pod.Spec.Containers[0].Image, ":"+upgradeTo)
}

// lags is true of a pod that has the old version and has not been told to end.
func lags(pod corev1.Pod) bool { return !upgraded(pod) && pod.DeletionTimestamp == nil }

// followUpgrade returns once status says that it is over. No part may begin before the one before it is done.
func (p *hosted) followUpgrade(g *WithT, api kubernetes.Interface) {
	var phases []v1alpha1.UpgradePhase
	for began := time.Now(); ; time.Sleep(closely) {
		g.Expect(time.Since(began)).To(BeNumerically("<", changeTimeout), "the upgrade went through %v", phases)
		// Later parts are read first. Versions only rise, so a delay between two reads blames no one.
		status := p.current(g).Status
		proxy, err := api.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(p.ctx, "kube-proxy", metav1.GetOptions{})
		addOnsBegun := err == nil && upgraded(corev1.Pod{Spec: proxy.Spec.Template.Spec})
		controllers := slices.Concat(p.pods(g, "kube-controller-manager"), p.pods(g, "kube-scheduler"))
		apiservers := p.pods(g, "kube-apiserver")

		if slices.ContainsFunc(controllers, upgraded) {
			g.Expect(slices.ContainsFunc(apiservers, lags)).To(BeFalse(), "a controller is newer than an apiserver")
		}
		if addOnsBegun {
			g.Expect(slices.ContainsFunc(slices.Concat(controllers, apiservers), lags)).To(BeFalse(), "kube-proxy is newer than the plane")
		}
		switch u := status.Upgrade; {
		case u != nil && !slices.Contains(phases, u.Phase):
			g.Expect(u).To(And(HaveField("From", upgradeFrom), HaveField("To", upgradeTo)))
			p.t.Logf("%s after %s", u.Phase, time.Since(began).Round(time.Second))
			phases = append(phases, u.Phase)
		case u == nil && status.Version == upgradeTo && err == nil:
			p.t.Logf("done after %s", time.Since(began).Round(time.Second))
			g.Expect(addOnsBegun).To(BeTrue(), "the upgrade ended without kube-proxy")
			// The add-ons' turn may be too short to see.
			g.Expect(phases).To(Or(
				HaveExactElements(v1alpha1.UpgradeAPIServers, v1alpha1.UpgradeControllers),
				HaveExactElements(v1alpha1.UpgradeAPIServers, v1alpha1.UpgradeControllers, v1alpha1.UpgradeAddOns)))
			return
		}
	}
}

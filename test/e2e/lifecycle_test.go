//go:build e2e

package e2e

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func (p *hosted) objects(g Gomega) map[string]string {
	versions, err := testshard.Objects(p.ctx, kube, p.ns)
	g.Expect(err).NotTo(HaveOccurred())
	return versions
}

func (p *hosted) names(g Gomega) []string { return slices.Sorted(maps.Keys(p.objects(g))) }

func settledPlaneIsLeftAlone(g *WithT, p *hosted) {
	leader := func(g Gomega) string {
		var lease coordinationv1.Lease
		g.Expect(kube.Get(p.ctx, client.ObjectKey{Namespace: operatorNamespace, Name: "control-plane-operator"}, &lease)).To(Succeed())
		return *lease.Spec.HolderIdentity
	}
	g.Eventually(p.names).ShouldNot(ContainElement("Pod/stranger"))
	before, plane, old := p.objects(g), p.current(g), leader(g)
	g.Expect(kube.DeleteAllOf(p.ctx, &corev1.Pod{}, client.InNamespace(operatorNamespace))).To(Succeed())
	g.Eventually(leader).ShouldNot(BeElementOf(old, ""))
	g.Consistently(p.objects, 10*time.Second, time.Second).Should(Equal(before))
	g.Expect(p.current(g)).To(Equal(plane))
}

func operatorWorksFromOutside(g *WithT, p *hosted) {
	defer p.stopOperator(g)()

	outside := exec.CommandContext(p.ctx, "../../bin/control-plane-operator")
	outside.Env = append(os.Environ(), "KUBECONFIG="+os.Getenv("E2E_KUBECONFIG"))
	g.Expect(outside.Start()).To(Succeed())
	defer func() {
		g.Expect(outside.Process.Signal(syscall.SIGTERM)).To(Succeed())
		g.Expect(outside.Wait()).To(Succeed())
	}()
	// The answer needs a way to etcd and to its sidecar.
	g.Expect(shardplane(p.ctx, "defrag", p.hcp.Name, "-n", p.ns, "--shard", "default")).To(ContainSubstring("etcd-0 went from"))
	p.awaitSettled(g)
}

func (p *hosted) delete(g *WithT) {
	g.Expect(kube.Delete(p.ctx, p.hcp)).To(Succeed())
	g.Eventually(func() error { return kube.Get(p.ctx, p.key(p.hcp.Name), &v1alpha1.HostedControlPlane{}) }).
		Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

func deletionKeepsData(g *WithT, p *hosted) {
	kept := slices.DeleteFunc(p.names(g), func(name string) bool {
		kind, _, _ := strings.Cut(name, "/")
		return kind != "Secret" && kind != "PersistentVolumeClaim" && (kind != "ConfigMap" || strings.HasSuffix(name, "-inventory"))
	})
	g.Expect(kept).To(ContainElements("ConfigMap/shardplane-record", "Secret/root-ca", "PersistentVolumeClaim/data-etcd-0", "PersistentVolumeClaim/data-etcd-leases-2"))
	p.delete(g)
	g.Eventually(p.names).Should(Equal(kept))
}

func adoptionIsExplicit(g *WithT, p *hosted) {
	before := p.objects(g)
	g.Expect(kube.Create(p.ctx, p.hcp.DeepCopy())).To(Succeed())
	g.Eventually(p.condition(v1alpha1.ConditionValidConfiguration)).Should(And(HavePrefix("False RetainedData"), ContainSubstring("adoptRetainedData")))
	g.Expect(p.objects(g)).To(Equal(before))

	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.AdoptRetainedData = true })
	p.awaitSettled(g)
	g.Expect(p.objects(g)).To(HaveKeyWithValue("Secret/admin-kubeconfig", before["Secret/admin-kubeconfig"]))
	for _, k := range []kind{configMaps, leases} {
		g.Expect(k.stored(p.ctx, p.api(g))).To(HaveKey("routed"))
	}
}

func deletionWipesData(g *WithT, p *hosted) {
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.DeletionPolicy = v1alpha1.DeleteData })
	p.delete(g)
	g.Eventually(p.names).Should(BeEmpty())
}

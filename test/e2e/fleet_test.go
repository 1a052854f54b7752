//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// execute runs a program at the root of the repository, with the management cluster as its own.
func execute(ctx context.Context, g Gomega, program string, args ...string) string {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = "../..", append(os.Environ(), "KUBECONFIG="+os.Getenv("E2E_KUBECONFIG"))
	out, err := cmd.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s: %s", cmd, out)
	return string(out)
}

// release is the chart in a namespace of its own, with a plane in each of two waves.
type release struct {
	helm, ns     string
	canary, rest *hosted
}

// TestFleet follows a Helm release from its installation to its removal.
func TestFleet(t *testing.T) {
	g := NewWithT(t)
	helm, err := testenv.Helm(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	r := release{helm, newNamespace(t), newHosted(t, "testdata/small.yaml"), newHosted(t, "testdata/small.yaml")}
	r.canary.hcp.Labels = map[string]string{v1alpha1.WaveLabel: "1"}
	defer r.canary.stopOperator(g)() // it takes every plane, and so ends these at last
	r.canary.live(t, []step{
		{name: "is installed by Helm", run: r.installs},
		{name: "restarts no pod for another image", run: r.upgradesQuietly},
		{name: "halts at the first degraded plane", run: r.halts},
		{name: "rolls wave by wave", run: r.rolls},
		{name: "leaves the CRD and the planes when uninstalled", run: r.uninstalls},
	})
	if t.Failed() {
		_ = exec.CommandContext(t.Context(), helm, "uninstall", "shardplane", "-n", r.ns, "--kubeconfig", os.Getenv("E2E_KUBECONFIG")).Run() // it may be gone
	}
}

func (r release) upgrade(g Gomega, args ...string) {
	execute(r.canary.ctx, g, r.helm, append([]string{"upgrade", "shardplane", "deploy/chart", "-n", r.ns, "--reuse-values", "--wait"}, args...)...)
}

func (r release) pods(g Gomega, p *hosted) map[string]types.UID {
	uids := p.uids(g, "etcd", kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler)
	g.Expect(uids).To(HaveLen(4))
	return uids
}

func (r release) installs(g *WithT, p *hosted) {
	// `shardplane install` has made the CRD, which the release must own for its removal to prove anything.
	execute(p.ctx, g, r.helm, "install", "shardplane", "deploy/chart", "-n", r.ns, "--take-ownership", "--wait",
		"--set-string", "image="+os.Getenv("E2E_IMAGE"), "--set", "extraArgs={--restart-timeout=20s,--wave-soak=5s}")
	for _, p := range []*hosted{r.canary, r.rest} {
		g.Expect(kube.Create(p.ctx, p.hcp.DeepCopy())).To(Succeed())
		p.awaitSettled(g)
		g.Expect(configMaps.write(p.ctx, p.api(g), "kept")).To(Succeed())
	}
	g.Expect(shardplane(p.ctx, "list", "-l", v1alpha1.WaveLabel)).To(MatchRegexp(`^NAMESPACE .*\n%s +small +Available +\S+ +1 +1 +1/1 .* -\n$`, p.ns))
}

func (r release) upgradesQuietly(g *WithT, p *hosted) {
	next, tarball := os.Getenv("E2E_IMAGE")+"-next", filepath.Join(p.t.TempDir(), "next.tar")
	execute(p.ctx, g, "go", "run", "-C", "hack/image", ".", "-name", next, "-output", tarball, "../../bin/control-plane-operator", "../../bin/etcd-defrag", "../../bin/etcd-router")
	cluster(g, "load", tarball)
	before := p.objects(g)
	r.upgrade(g, "--set-string", "image="+next)
	g.Eventually((&hosted{ctx: p.ctx, ns: r.ns}).pods).WithArguments(operatorName).Should(HaveExactElements(HaveField("Spec.Containers", ContainElement(HaveField("Image", next)))))
	// The answer shows that the new operator has been at work on the plane.
	g.Expect(shardplane(p.ctx, "defrag", r.rest.hcp.Name, "-n", r.rest.ns, "--shard", "default")).To(ContainSubstring("etcd-0 went from"))
	g.Consistently(p.objects, 10*time.Second, time.Second).Should(Equal(before))
}

func (r release) halts(g *WithT, p *hosted) {
	before := r.pods(g, r.rest)
	r.upgrade(g, "--set-string", "imageMirror=nowhere.test")
	g.Eventually(p.condition(v1alpha1.ConditionDegraded)).Should(HavePrefix("True RolledBack"))
	g.Eventually(r.rest.condition(v1alpha1.ConditionOutdated)).Should(HavePrefix("True RolloutHalted"))
	g.Expect(shardplane(p.ctx, "list", "-n", p.ns)).To(ContainSubstring("HoldsUpRollout"))
	g.Consistently(r.pods, 10*time.Second, time.Second).WithArguments(r.rest).Should(Equal(before))
	g.Expect(r.rest.condition(v1alpha1.ConditionReady)(g)).To(HavePrefix("True"))
}

func (r release) rolls(g *WithT, p *hosted) {
	g.Expect(kube.Create(p.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.ns, Name: "registry"},
		Type:       corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: `{"auths": {}}`},
	})).To(Succeed())
	outdated := func(g Gomega, p *hosted) *metav1.Condition {
		return meta.FindStatusCondition(p.current(g).Status.Conditions, v1alpha1.ConditionOutdated)
	}
	before := r.pods(g, r.rest)
	r.upgrade(g, "--set-string", "imageMirror=,imagePullSecret=registry")
	g.Eventually(func(g Gomega) *metav1.Condition {
		later := r.rest.pod(g, "etcd-0")
		canary := outdated(g, p)
		if canary != nil && later.UID != before["etcd-0"] {
			StopTrying("the second wave has begun before the first has ended").Now()
		}
		return canary
	}).Should(BeNil())
	g.Eventually(outdated).WithArguments(r.rest).Should(BeNil())
	for _, p := range []*hosted{r.canary, r.rest} {
		p.awaitSettled(g)
		g.Eventually(func(g Gomega) []corev1.Pod {
			var pods corev1.PodList
			g.Expect(kube.List(p.ctx, &pods, client.InNamespace(p.ns))).To(Succeed())
			return pods.Items
		}).Should(And(HaveLen(4), HaveEach(HaveField("Spec.ImagePullSecrets", ConsistOf(HaveField("Name", kubestore.PullSecretName))))))
	}
}

func (r release) uninstalls(g *WithT, p *hosted) {
	before := r.pods(g, p)
	execute(p.ctx, g, r.helm, "uninstall", "shardplane", "-n", r.ns, "--wait")
	g.Expect(kube.Get(p.ctx, client.ObjectKey{Namespace: r.ns, Name: operatorName}, &appsv1.Deployment{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	g.Consistently(r.pods, 10*time.Second, time.Second).WithArguments(p).Should(Equal(before))
	for _, p := range []*hosted{r.canary, r.rest} {
		g.Expect(p.current(g).DeletionTimestamp).To(BeNil())
		g.Expect(configMaps.stored(p.ctx, p.api(g))).To(HaveKey("kept"))
	}
}

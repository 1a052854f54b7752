//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

// doomed is the node that the tests cut off. Only what tolerates its taint runs there.
const doomed = "node3"

// reserveDoomed taints the node for the length of a test, and moves the operator off it.
func reserveDoomed(t *testing.T) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(os.Getenv("E2E_CLUSTER")).NotTo(BeEmpty(), "this test cuts nodes off, so it needs the cluster of hack/cluster")
	patchNode(g, doomed, `{"spec":{"taints":[{"key":"e2e/doomed","effect":"NoSchedule"}]}}`)
	t.Cleanup(func() {
		cluster(g, "power-on", doomed)
		cluster(g, "connect", doomed)
		patchNode(g, doomed, `{"spec":{"taints":null}}`)
	})
	g.Expect(kube.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(operatorNamespace), client.MatchingFields{"spec.nodeName": doomed})).To(Succeed())
}

func patchNode(g Gomega, name, patch string) {
	node := &corev1.Node{}
	node.Name = name
	g.Expect(kube.Patch(context.Background(), node, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

func cluster(g Gomega, args ...string) {
	switch args[0] {
	case "power-off":
		containers.allow(deaths.LostLeases, deaths.Allowance{Process: ".*", Cause: " on node " + args[1] + ": "})
	case "disconnect":
		containers.allow(deaths.LostLeases) // an apiserver may be pinned to a member there
	}
	out, err := exec.CommandContext(context.Background(), os.Getenv("E2E_CLUSTER"), args...).CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
}

// onDoomed returns a shard's one member on that node, and puts the last there if none is.
func (p *hosted) onDoomed(g *WithT, name string) string {
	s := p.shard(name)
	pods := slices.DeleteFunc(p.pods(g, s.Names().Workload), func(pod corev1.Pod) bool { return pod.Spec.NodeName != doomed })
	if len(pods) > 0 {
		g.Expect(pods).To(HaveLen(1))
		return pods[0].Name
	}
	cordon(g, true, "node1", "node2")
	defer cordon(g, false, "node1", "node2")
	last := s.MemberNames()[s.Replicas-1]
	p.loseVolumes(g, last)
	g.Eventually(func(g Gomega) string { return p.pod(g, last).Spec.NodeName }).Should(Equal(doomed))
	return last
}

// runningOnDoomed is what that node's kubelet says that it runs, whether or not the API knows of it.
func (p *hosted) runningOnDoomed(g Gomega) string {
	ctx, cancel := context.WithTimeout(p.ctx, 10*time.Second)
	defer cancel()
	pods, err := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes/" + doomed + "/proxy/runningpods/").DoRaw(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	return string(pods)
}

// loseVolumes deletes members' pods together with their claims, and returns once each has a new pod.
func (p *hosted) loseVolumes(g *WithT, members ...string) {
	old := map[string]types.UID{}
	for _, name := range members {
		g.Expect(client.IgnoreNotFound(kube.Delete(p.ctx, &corev1.PersistentVolumeClaim{ObjectMeta: p.meta("data-" + name)}))).To(Succeed())
		old[name] = p.pod(g, name).UID
	}
	for _, name := range members {
		g.Expect(kube.Delete(p.ctx, &corev1.Pod{ObjectMeta: p.meta(name)}, client.GracePeriodSeconds(1))).To(Succeed())
	}
	for _, name := range members {
		g.Eventually(func(g Gomega) types.UID { return p.pod(g, name).UID }).WithPolling(closely).ShouldNot(Equal(old[name]))
	}
}

// beside runs a script in a member's pod, in its volume. It sees the processes of the pod.
func (p *hosted) beside(g *WithT, name, script string) (output string) {
	container := "beside-" + rand.String(5)
	g.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pod := p.pod(g, name)
		pod.Spec.EphemeralContainers = append(pod.Spec.EphemeralContainers, corev1.EphemeralContainer{
			TargetContainerName: "etcd",
			EphemeralContainerCommon: corev1.EphemeralContainerCommon{
				Name: container, Image: busybox, Command: []string{"sh", "-ec", "cd /volume; exec >/dev/termination-log; " + script},
				VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/volume"}}, SecurityContext: pod.Spec.Containers[0].SecurityContext,
			},
		})
		return kube.SubResource("ephemeralcontainers").Update(p.ctx, pod)
	})).To(Succeed())
	g.Eventually(func(g Gomega) {
		statuses := p.pod(g, name).Status.EphemeralContainerStatuses
		i := slices.IndexFunc(statuses, func(c corev1.ContainerStatus) bool { return c.Name == container && c.State.Terminated != nil })
		g.Expect(i).NotTo(Equal(-1))
		output = statuses[i].State.Terminated.Message
	}).WithPolling(closely).Should(Succeed())
	return output
}

// tearLog overwrites the start of a member's log and ends etcd, which then cannot start again.
func (p *hosted) tearLog(g *WithT, name string) {
	containers.damage(p.key(name))
	p.beside(g, name, `for log in data/member/wal/*.wal; do dd if=/dev/urandom of=$log bs=4096 count=1 conv=notrunc; done; kill $(pidof etcd)`)
}

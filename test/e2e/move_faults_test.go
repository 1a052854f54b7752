//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

var moveSteps = flag.String("steps", "draining,opening", "the steps of the mover, from comparing on, before which TestFaultsInMidMove strikes")

// TestFaultsInMidMove has three members and three apiservers, so it strikes one of each at once.
func TestFaultsInMidMove(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	p := newHosted(t, "testdata/unsharded.yaml")
	p.hcp.Spec.Etcd.Router = v1alpha1.RouterAlways
	withShards(apart("s0", "configmaps", "services", leasesKind))(&p.hcp.Spec)
	steps := []step{{name: "starts", run: becomesAvailable}, {name: "has its mover on this node", run: moverComesHere}}
	for before := range strings.SplitSeq(*moveSteps, ",") {
		steps = append(steps,
			step{name: "freezes before " + before, run: func(g *WithT, p *hosted) { p.strikeInMove(g, before, p.freezeAll) }},
			step{name: "kills before " + before, run: func(g *WithT, p *hosted) { p.strikeInMove(g, before, p.killAll) }})
	}
	p.live(t, append(steps, step{name: "cuts a router off for a whole move", run: routerMissesAMove}))
}

func moverComesHere(g *WithT, p *hosted) {
	_, pod := p.routerHere(g)
	patch := fmt.Appendf(nil, `{"spec": {"nodeSelector": {"kubernetes.io/hostname": %q}}}`, pod.Spec.NodeName)
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Components.Mover = &v1alpha1.PodSettings{Patches: []v1alpha1.PodPatch{{StrategicMerge: &runtime.RawExtension{Raw: patch}}}}
	})
	p.awaitSettled(g)
	g.Expect(p.condition(v1alpha1.ConditionValidConfiguration)(g)).To(HavePrefix("True"))
}

// renaming moves all of the plane's one other shard.
func (p *hosted) renaming(g *WithT, meanwhile func(from, to string)) {
	containers.allow(deaths.Allowance{Process: ".*", Cause: "exit status 137 "}, deaths.LostLeases)
	s := p.current(g).Spec.Etcd.Managed.Shards[0]
	from := s.Name
	s.Name = fmt.Sprint("s", p.savedRecord(g).Layout)
	p.reshard(g, reshard{
		edit: withShards(s), moves: []traffic.Kind{traffic.ConfigMaps, traffic.Leases, traffic.Services}, rough: true,
		meanwhile: func() { meanwhile("etcd-"+from, "etcd-"+s.Name) },
	})
}

func (p *hosted) awaitProcess(g *WithT, app, program string) (process procfs.Proc) {
	g.Eventually(func(g Gomega) { process, _ = p.processHere(g, app, program) }).WithPolling(closely).Should(Succeed())
	return process
}

// strikeInMove has the mover wait for a second before a step, in which strike begins.
func (p *hosted) strikeInMove(g *WithT, before string, strike func(g *WithT, mover procfs.Proc, others []procfs.Proc)) {
	p.renaming(g, func(from, to string) {
		mover := p.awaitProcess(g, moverName, operatorName)
		failpoint := fmt.Sprintf("/proc/%d/root/scratch/%s", mover.PID, before)
		g.Expect(os.WriteFile(failpoint, []byte("1s"), 0o644)).To(Succeed())
		others := []procfs.Proc{
			p.awaitProcess(g, "kube-apiserver", "etcd-router"), p.awaitProcess(g, "kube-apiserver", "kube-apiserver"),
			p.awaitProcess(g, "etcd", "etcd"), p.awaitProcess(g, from, "etcd"), p.awaitProcess(g, to, "etcd"),
		}
		g.Eventually(failpoint + ".reached").WithPolling(10 * time.Millisecond).Should(BeAnExistingFile())
		strike(g, mover, others)
	})
}

// killAll leaves the mover time to go on without the others.
func (p *hosted) killAll(g *WithT, mover procfs.Proc, others []procfs.Proc) {
	for _, process := range others {
		g.Expect(syscall.Kill(process.PID, syscall.SIGKILL)).To(Succeed())
	}
	time.Sleep(time.Second)
	g.Expect(syscall.Kill(mover.PID, syscall.SIGKILL)).To(Succeed())
	p.killOperator(g)
}

// freezeAll outlasts the fence's deadline.
func (p *hosted) freezeAll(g *WithT, mover procfs.Proc, others []procfs.Proc) {
	frozen := append([]procfs.Proc{mover}, others...)
	for _, process := range frozen {
		g.Expect(threads.Freeze(process.PID)).To(Succeed())
	}
	operator := client.ObjectKey{Namespace: operatorNamespace, Name: p.leadingOperator(g)}
	script := fmt.Sprintf(`pid=$(pidof %s) && kill -STOP $pid && sleep %.0f && kill -CONT $pid`, operatorName, fence.Deadline.Seconds()+1)
	g.Expect(p.runIn(operator, killer, "sh", "-c", script)).Error().NotTo(HaveOccurred())
	for _, process := range frozen {
		g.Expect(syscall.Kill(process.PID, syscall.SIGCONT)).To(Succeed())
	}
}

// routerMissesAMove takes away one pod's way to every Service, and so to every shard.
func routerMissesAMove(g *WithT, p *hosted) {
	p.renaming(g, func(string, string) {
		p.awaitMove(g, v1alpha1.MovePreparing)
		router, pod := p.routerHere(g)
		route := func(verb string) {
			execute(p.ctx, g, "nsenter", "--net", "--target", strconv.Itoa(router.PID), "ip", "route", verb, "blackhole", managementServices(g, p))
		}
		route("add")
		p.awaitMove(g, v1alpha1.MoveSucceeded)
		g.Expect(kube.Get(p.ctx, client.ObjectKeyFromObject(&pod), &pod)).To(Succeed())
		g.Expect(pod).NotTo(Satisfy(isReady))
		route("delete")
		g.Expect(threads.Ended(router.PID)).NotTo(Succeed(), "it is the same router that comes back")
	})
}

func managementServices(g Gomega, p *hosted) string {
	var services networkingv1.ServiceCIDR
	g.Expect(kube.Get(p.ctx, client.ObjectKey{Name: "kubernetes"}, &services)).To(Succeed())
	return services.Spec.CIDRs[0]
}

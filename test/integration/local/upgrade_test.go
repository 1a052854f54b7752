package local_test

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// upgraded says which parts of a plane have a version.
type upgraded struct{ apiServer, controllerManager, scheduler, kubeadmConfig, kubeProxy bool }

// versionWatch tells which parts have a version, by asking the parts themselves.
type versionWatch struct {
	dir     layout.Dir
	api     kubernetes.Interface
	version string
	// programs has the answer of each process that has been asked.
	programs map[int]bool
}

// look goes from the last part to the first, so that a part which is seen to be ahead really is.
func (w *versionWatch) look(ctx context.Context) (seen upgraded, _ error) {
	proxy, err := w.api.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
	if err != nil {
		return seen, err
	}
	seen.kubeProxy = proxy.Spec.Template.Spec.Containers[0].Image == "registry.k8s.io/kube-proxy:"+w.version
	config, err := w.api.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubeadm-config", metav1.GetOptions{})
	if err != nil {
		return seen, err
	}
	seen.kubeadmConfig = strings.Contains(config.Data["ClusterConfiguration"], w.version)
	seen.controllerManager, seen.scheduler = w.runs(kubebin.ControllerManager), w.runs(kubebin.Scheduler)
	server, err := w.api.Discovery().ServerVersion()
	seen.apiServer = err == nil && server.GitVersion == w.version
	return seen, err
}

// runs is false between two processes.
func (w *versionWatch) runs(program string) bool {
	pid, _ := w.dir.Slot(program).Holder()
	if _, asked := w.programs[pid]; !asked && pid > 1 {
		if out, err := exec.Command(fmt.Sprintf("/proc/%d/exe", pid), "--version").Output(); err == nil {
			w.programs[pid] = strings.TrimSpace(string(out)) == "Kubernetes "+w.version
		}
	}
	return w.programs[pid]
}

// during returns each state that the plane was seen in, up to the one that do leaves.
func (w *versionWatch) during(p *plane, do func()) (states []upgraded) {
	note := func(ctx context.Context) {
		if seen, err := w.look(ctx); err == nil {
			states = append(states, seen)
		}
	}
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	note(ctx)
	var looking sync.WaitGroup
	looking.Go(func() { wait.UntilWithContext(ctx, note, 50*time.Millisecond) })
	do()
	cancel()
	looking.Wait()
	note(p.ctx())
	return slices.Compact(states)
}

func TestAnUpgradeUnderWritesLosesNone(t *testing.T) {
	t.Parallel()
	const from, to = "v1.33.4", "v1.34.3"
	p := planeOf(t, shardOf("events", "", "events"), leasesShard)
	p.edit(to, from)
	failpoints := p.withFailpoints()
	p.up()
	p.add("kept")
	key, backedUp := p.newKey(), p.objects()
	url := p.backUp(key, t.TempDir())
	refuses := func(version, why string) {
		t.Helper()
		before, spec := p.condition(), p.spec
		p.edit("version: "+p.layout().Record.Version, "version: "+version)
		p.Expect(p.upFails()).To(And(ContainSubstring("spec.version"), ContainSubstring(why)))
		p.Expect(p.condition()).To(Equal(before))
		p.spec = spec
	}
	refuses("v1.35.0", "skip a minor version")
	watch, all := versionWatch{layout.Dir(p.dir), p.api(), to, map[int]bool{}}, upgraded{true, true, true, true, true}

	if !p.step("under writes", func(p *plane) {
		writers := p.startWriters()
		p.edit(from, to)
		states := watch.during(p, func() {
			p.Expect(p.restartedBy()).To(ConsistOf(layout.Programs))
		})
		p.t.Logf("%+v", states)
		p.Expect(states[0]).To(BeZero())
		p.Expect(states[len(states)-1]).To(Equal(all))
		p.Expect(states).To(ContainElement(upgraded{apiServer: true}))
		for _, s := range states {
			p.Expect(s.apiServer || s == upgraded{}).To(BeTrue(), "ahead of the apiserver: %+v", s)
			p.Expect(s.controllerManager && s.scheduler || !s.kubeadmConfig && !s.kubeProxy).To(BeTrue(), "ahead of the controllers: %+v", s)
		}
		p.Expect(p.status().Upgrade).To(BeZero())
		writers.check("the upgrade")
	}) {
		return
	}
	refuses(from, "downgrade")
	refuses("v1.34.2", "downgrade")

	t.Log("the former version's backup is served by the present one")
	p.restoreSlowly(key.restoreArgs(url), failpoints)
	p.Expect(p.objects()).To(Equal(backedUp))
	p.expectSecretsRead()
	p.Expect(watch.look(p.ctx())).To(Equal(all))
}

package node

import (
	"context"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/hack/cluster/internal/assets"
	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/netpol"
	"github.com/shardplane/shardplane/hack/cluster/internal/pki"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
	"github.com/shardplane/shardplane/hack/cluster/internal/volumes"
)

// daemon is a program that a node keeps running.
type daemon struct {
	name    string
	command []string
	// after must succeed first. It spares the daemon a long back-off of its own.
	after func(context.Context, kubernetes.Interface) error
}

func (n node) configure() error {
	values := assets.NodeValues{
		RunDir: runDir, Socket: layout.RuntimeSocket, PauseImage: layout.PauseImage, ClientCA: pki.Cert(n.Home, "ca"),
		Kubeconfig: n.Kubeconfig("admin"), Domain: n.Domain, DNS: n.DNS(), IP: n.IP(n.id), Pods: n.PodsOf(n.id), AllPods: n.Pods(),
		Worker: n.id.IsWorker(), Nodes: map[string]netip.Addr{},
	}
	for _, peer := range n.Nodes() {
		values.Nodes[peer.Name()] = n.IP(peer)
	}
	files, err := assets.NodeFiles(values)
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := writeFile(filepath.Join(runDir, name), content); err != nil {
			return err
		}
	}
	return nil
}

func (n node) daemons() []daemon {
	containerd := daemon{name: "containerd", command: []string{"containerd", "--config=" + runDir + "/containerd.toml"}}
	if n.id.IsWorker() {
		return append(n.workerDaemons(), containerd)
	}
	daemons := []daemon{
		containerd,
		{name: "kubelet", after: apiServes, command: []string{
			"kubelet", "--config=" + runDir + "/kubelet.yaml", "--kubeconfig=" + n.Kubeconfig(n.id.Name()),
			"--node-ip=" + n.IP(n.id).String(), "--node-labels=topology.kubernetes.io/zone=" + n.id.Zone(),
		}},
		{name: "kube-proxy", after: n.registered, command: []string{"kube-proxy", "--config=" + runDir + "/kube-proxy.yaml"}},
		{name: "netpol", after: n.proxySynced, command: []string{shell.Self, "internal", "netpol", n.id.Name()}},
	}
	if n.id == layout.ControlNode {
		daemons = append(daemons, n.controlPlane()...)
	}
	return daemons
}

func apiServes(ctx context.Context, client kubernetes.Interface) error {
	return client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}

// proxySynced keeps kube-router from rewriting the filter table while kube-proxy makes its chains
// there. kube-proxy would not try that again until a Service changed.
func (n node) proxySynced(ctx context.Context, _ kubernetes.Interface) error {
	return exec.CommandContext(ctx, n.Firewall(), "--table", "nat", "--list-rules", "KUBE-MARK-MASQ").Run()
}

func (n node) registered(ctx context.Context, client kubernetes.Interface) error {
	_, err := client.CoreV1().Nodes().Get(ctx, n.id.Name(), metav1.GetOptions{})
	return err
}

func (n node) runDaemons(ctx context.Context) error {
	client, err := adminClient(n.Home)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, d := range n.daemons() {
		group.Go(func() error { return d.supervise(ctx, client) })
	}
	if n.id == layout.ControlNode {
		group.Go(func() error { return volumes.Provision(ctx, client, n.State("volumes")) })
	}
	return group.Wait()
}

func (d daemon) supervise(ctx context.Context, client kubernetes.Interface) error {
	if d.after != nil {
		if err := shell.Await(ctx, "what "+d.name+" needs", func(ctx context.Context) error { return d.after(ctx, client) }); err != nil {
			return err
		}
	}
	output, err := os.OpenFile("/var/log/"+d.name+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	for ctx.Err() == nil {
		cmd := exec.CommandContext(ctx, d.command[0], d.command[1:]...)
		cmd.Stdout, cmd.Stderr = output, output
		if err := cmd.Start(); err != nil {
			return fmt.Errorf("start %s: %w", d.name, err)
		}
		log.Printf("%s ended: %v", d.name, cmd.Wait())
		time.Sleep(time.Second)
	}
	return ctx.Err()
}

// EnforcePolicies is the netpol daemon: a process of its own, as kube-router exits on errors.
func EnforcePolicies(ctx context.Context, c layout.Cluster, id layout.Node) error {
	if err := requireInside(c, id); err != nil {
		return err
	}
	client, err := adminClient(c.Home)
	if err != nil {
		return err
	}
	return netpol.Enforce(ctx, client, id.Name(), c.Services())
}

func adminClient(home layout.Home) (*kubernetes.Clientset, error) {
	config, err := clientcmd.BuildConfigFromFlags("", home.Kubeconfig("admin"))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return kubernetes.NewForConfig(config)
}

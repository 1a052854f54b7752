//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const (
	// workerName is that of hack/cluster's first spare machine, and so of its Node.
	workerName = "worker1"
	// workloadName is that of the pod, its Service and its webhook.
	workloadName = "workload"
)

// site is a tenant's side of a plane: one worker, and one pod on it.
type site struct {
	// entrance is the address of a node of the management cluster.
	entrance netip.Addr
	// programs is the directory with the workload's, which the worker sees too.
	programs   string
	cert, key  []byte
	kubeconfig string

	joined, running bool
}

func newSite(t *testing.T, p *hosted) *site {
	t.Helper()
	g := NewWithT(t)
	g.Expect(os.Getenv("E2E_CLUSTER")).NotTo(BeEmpty(), "this test joins a machine, so it needs the cluster of hack/cluster")
	var node corev1.Node
	g.Expect(kube.Get(p.ctx, client.ObjectKey{Name: "node1"}, &node)).To(Succeed())
	s := &site{entrance: addressOf(g, &node), programs: t.TempDir(), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}

	services, pods := "10.96.0.0/16", "10.244.0.0/16"
	if s.entrance.Is6() {
		services, pods = "fd00:10:96::/112", "fd00:10:244::/56"
	}
	p.hcp.Spec.Networking = v1alpha1.Networking{
		ServiceNetwork: []v1alpha1.ServiceNetworkEntry{{CIDR: services}}, ClusterNetwork: []v1alpha1.ClusterNetworkEntry{{CIDR: pods}},
	}
	// The size of that table is shared with the host.
	p.hcp.Spec.AddOns.KubeProxy.Flags = map[string]string{"conntrack-max-per-core": "0"}
	p.hcp.Spec.Exposure = &v1alpha1.Exposure{Type: v1alpha1.ExposeNodePort, Entrance: v1alpha1.Entrance{Host: s.entrance.String()}}

	out, err := exec.CommandContext(p.ctx, "go", "build", "-o", s.programs, "./internal/workload").CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
	s.cert, s.key, err = cert.GenerateSelfSignedCertKey(workloadName+"."+guestNamespace+".svc", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { cluster(g, "power-off", workerName) })
	return s
}

func addressOf(g Gomega, node *corev1.Node) netip.Addr {
	i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
	g.Expect(i).NotTo(Equal(-1), "%s has no address", node.Name)
	return netip.MustParseAddr(node.Status.Addresses[i].Address)
}

// step shows the worker's side of a failure, which is gone once the test has ended.
func (s *site) step(name string, run func(*WithT, *hosted)) step {
	return step{name: name, run: func(g *WithT, p *hosted) {
		defer func() {
			if p.t.Failed() {
				pods, _ := s.kubectl(context.Background(), "get", "nodes,pods,endpointslices", "--all-namespaces", "--output=wide")
				logs, _ := onWorker(context.Background(), "sh", "-c", "tail -n 15 /var/log/kubelet.log /var/log/pods/*/*/*.log")
				p.t.Logf("%s\n%s", pods, logs)
			}
		}()
		run(g, p)
	}}
}

func onWorker(ctx context.Context, command ...string) (string, error) {
	return onMachine(ctx, workerName, command...)
}

func onMachine(ctx context.Context, name string, command ...string) (string, error) {
	out, err := exec.CommandContext(ctx, os.Getenv("E2E_CLUSTER"), append([]string{"worker", "run", name}, command...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return string(out), err
}

// kubectlCommand goes to the plane's endpoint, as a tenant does.
func (s *site) kubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "kubectl", append([]string{"--kubeconfig", s.kubeconfig}, args...)...)
}

func (s *site) kubectl(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd, stderr := s.kubectlCommand(ctx, args...), &bytes.Buffer{}
	cmd.Stderr = stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %v: %w: %s%s", args, err, out, stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// givenNode creates the plane and joins the worker, unless a step has.
func (s *site) givenNode(g *WithT, p *hosted) {
	if s.joined {
		return
	}
	p.create(g)
	p.awaitSettled(g)
	g.Eventually(p.condition(v1alpha1.ConditionExposed)).Should(HavePrefix("True"))
	kubeconfig, err := shardplane(p.ctx, "kubeconfig", p.hcp.Name, "-n", p.ns)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(s.kubeconfig, kubeconfig, 0o600)).To(Succeed())
	s.join(g, p)
}

func (s *site) join(g *WithT, p *hosted) {
	p.joinMachine(g, workerName)
	s.joined, s.running = true, false
}

// joinMachine runs the printed command on a new machine, whose programs have the plane's version.
func (p *hosted) joinMachine(g *WithT, name string) {
	status := p.current(g).Status
	cluster(g, "worker", "new", name, status.Version)
	line, err := shardplane(p.ctx, "join-command", p.hcp.Name, "-n", p.ns)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(line)).To(HavePrefix("kubeadm join " + strings.TrimPrefix(status.Endpoint, "https://") + " --token "))

	began := time.Now()
	out, err := onMachine(p.ctx, name, "sh", "-c", string(line))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(out).To(ContainSubstring("This node has joined the cluster"))
	api := p.api(g)
	g.Eventually(func(g Gomega) {
		node := p.node(g, api, name)
		g.Expect(readiness(node).Status).To(Equal(corev1.ConditionTrue), readiness(node).Message)
		g.Expect(node.Status.NodeInfo.KubeletVersion).To(HavePrefix(status.Version))
	}).Should(Succeed())
	p.t.Logf("Ready %s after kubeadm %s began", time.Since(began).Round(time.Second), status.Version)
}

func (p *hosted) worker(g Gomega, api kubernetes.Interface) *corev1.Node {
	return p.node(g, api, workerName)
}

func (p *hosted) node(g Gomega, api kubernetes.Interface, name string) *corev1.Node {
	node, err := api.CoreV1().Nodes().Get(p.ctx, name, metav1.GetOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	return node
}

func readiness(node *corev1.Node) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// givenPod has the workload run on the worker, beside add-ons that are ready.
func (s *site) givenPod(g *WithT, p *hosted) {
	if s.givenNode(g, p); s.running {
		return
	}
	api := p.api(g)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: workloadName, Labels: map[string]string{"app": workloadName}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{
				Name: "main", Image: busybox, Command: []string{"/programs/workload", "serve"},
				Env:          []corev1.EnvVar{{Name: "CERT", Value: string(s.cert)}, {Name: "KEY", Value: string(s.key)}},
				VolumeMounts: []corev1.VolumeMount{{Name: "programs", MountPath: "/programs", ReadOnly: true}},
			}},
			Volumes: []corev1.Volume{{Name: "programs", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: s.programs}}}},
		},
	}
	g.Eventually(api.CoreV1().Pods(guestNamespace).Create).WithArguments(p.ctx, pod, metav1.CreateOptions{}).ShouldNot(BeNil())
	g.Eventually(func(g Gomega) bool { return isReady(*p.workload(g, api)) }).Should(BeTrue())
	for _, app := range []string{"konnectivity-agent", "kube-proxy", "coredns"} {
		p.awaitAddOn(g, api, app)
	}
	s.running = true
}

func (p *hosted) workload(g Gomega, api kubernetes.Interface) *corev1.Pod {
	pod, err := api.CoreV1().Pods(guestNamespace).Get(p.ctx, workloadName, metav1.GetOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	return pod
}

// addOnPods are those of a workload that have a node.
func (p *hosted) addOnPods(g Gomega, api kubernetes.Interface, name string) []corev1.Pod {
	list, err := api.CoreV1().Pods(metav1.NamespaceAll).List(p.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + workerName})
	g.Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, name+"-") })
}

func (p *hosted) awaitAddOn(g *WithT, api kubernetes.Interface, name string) {
	g.Eventually(p.addOnPods).WithArguments(api, name).Should(HaveEach(Satisfy(isReady)), name)
}

// undisturbed fails if the node leaves Ready or the pod restarts, from before disturb until the
// kubelet has renewed its Lease after it.
func (p *hosted) undisturbed(g *WithT, disturb func()) {
	api := p.api(g)
	node, pod := p.worker(g, api), p.workload(g, api)
	ctx, stop := context.WithCancel(p.ctx)
	defer stop()
	var mu sync.Mutex
	var seen []string
	see := func(object any) {
		mu.Lock()
		defer mu.Unlock()
		if node, ok := object.(*corev1.Node); ok {
			seen = append(seen, fmt.Sprint("Ready ", readiness(node).Status, ", taints ", node.Spec.Taints))
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(api.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		ObjectType:    &corev1.Node{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, now any) { see(now) }},
	})
	go informer.RunWithContext(ctx)
	g.Eventually(informer.HasSynced).WithPolling(closely).Should(BeTrue())

	disturb()

	ended := time.Now()
	g.Eventually(func(g Gomega) {
		g.Expect(api.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(p.ctx, workerName, metav1.GetOptions{})).
			To(HaveField("Spec.RenewTime.Time", BeTemporally(">", ended)))
	}).Should(Succeed())
	// A watch that had to list again could have missed a change, but these would show it.
	nodeNow, podNow := p.worker(g, api), p.workload(g, api)
	see(nodeNow)
	g.Expect(nodeNow.UID).To(Equal(node.UID))
	g.Expect(readiness(nodeNow).LastTransitionTime).To(Equal(readiness(node).LastTransitionTime))
	g.Expect(podNow).To(And(HaveField("UID", pod.UID), HaveField("DeletionTimestamp", BeNil()), HaveField("Status.Conditions", pod.Status.Conditions)))
	g.Expect(podNow.Status.ContainerStatuses).To(HaveExactElements(And(
		HaveField("ContainerID", pod.Status.ContainerStatuses[0].ContainerID), HaveField("RestartCount", BeZero()))))
	mu.Lock()
	defer mu.Unlock()
	g.Expect(seen).To(HaveEach("Ready True, taints []"))
}

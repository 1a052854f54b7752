package operator

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// useOwnCluster points the package at a new apiserver until the test ends.
func useOwnCluster(t *testing.T) {
	g, sharedAdmin, sharedKube := NewWithT(t), admin, kube
	t.Cleanup(func() { admin, kube = sharedAdmin, sharedKube })
	admin = testenv.APIServer(t, testenv.Options{CRDs: crd.All()})
	var err error
	kube, err = client.New(admin, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(install()).To(Succeed())
}

// shell runs the CLI on a tenant's plane, in the cluster that was the package's when it was made.
type shell struct {
	*tenant
	program, kubeconfig string
}

func newShell(t *testing.T, n *tenant) shell {
	s := shell{n, filepath.Join(t.TempDir(), "shardplane"), filepath.Join(t.TempDir(), "kubeconfig")}
	out, err := exec.CommandContext(n.ctx, "go", "build", "-ldflags=-s -w", "-o", s.program, "../../../cmd/shardplane").CombinedOutput()
	n.Expect(err).NotTo(HaveOccurred(), string(out))
	n.Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: admin.Host, CertificateAuthorityData: admin.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"c": {Token: admin.BearerToken, ClientCertificateData: admin.CertData, ClientKeyData: admin.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "c", Namespace: n.ns}},
		CurrentContext: "c",
	}, s.kubeconfig)).To(Succeed())
	return s
}

func (s shell) run(exit int, line string) (stdout, stderr string) {
	var out, log strings.Builder
	cmd := exec.CommandContext(s.ctx, s.program, append(strings.Fields(line), s.hcp.Name)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + s.kubeconfig}, &out, &log
	err := cmd.Run()
	s.ExpectWithOffset(1, cmd.ProcessState.ExitCode()).To(Equal(exit), "%s: %v\n%s%s", line, err, &out, &log)
	return out.String(), log.String()
}

func (s shell) fails(line string) string {
	_, stderr := s.run(1, line)
	return stderr
}

// Kubernetes' own controller makes the revisions, pods and claims here. No pod runs, so no rollout ends.
func TestCLIWithAnOperator(t *testing.T) {
	useOwnCluster(t)
	testenv.ControllerManager(t, admin, "statefulset")
	startOperator(t)
	n := newTenant(t, "sharded.yaml")
	n.create()
	s := newShell(t, n)
	n.Eventually(n.objects).Should(And(HaveKey("Pod/etcd-0"), HaveKey("Pod/etcd-events-0"), HaveKey("Pod/etcd-leases-2")))

	t.Run("export", func(t *testing.T) { n.WithT = NewWithT(t); testExport(t, s) })
	t.Run("rollout", func(t *testing.T) { n.WithT = NewWithT(t); testRollout(s) })
}

func testRollout(s shell) {
	history := func() []status.Revision {
		var h status.History
		out, _ := s.run(0, "rollout history --shard leases -o json")
		s.Expect(json.Unmarshal([]byte(out), &h)).To(Succeed())
		return h.Revisions
	}
	latest := func() status.Revision {
		return slices.MaxFunc(history(), func(a, b status.Revision) int { return int(a.Number - b.Number) })
	}
	first := latest()
	s.Expect(first.Members).To(HaveExactElements("etcd-leases-0", "etcd-leases-1", "etcd-leases-2"))
	s.Expect(s.fails("rollout undo --shard leases")).To(ContainSubstring("nothing to undo"))
	s.Expect(s.fails("rollout undo --shard lease")).To(ContainSubstring("it has default, events, leases"))
	s.Expect(s.fails("rollout undo --shard leases --to-revision 9")).To(ContainSubstring("has no revision 9; it has 1"))

	s.edit(func(hcp *v1alpha1.HostedControlPlane) {
		hcp.Spec.Etcd.Managed.Shards[1].Pods = &v1alpha1.PodSettings{Labels: map[string]string{"team": "a"}}
	})
	s.Eventually(latest).Should(HaveField("Changes", ConsistOf("label team")))
	out, _ := s.run(0, "rollout history --shard leases --revision 2")
	s.Expect(out).To(MatchRegexp(`(?s)^SHARD .*\nleases +2 .* label team\n\nmetadata:.* team: a\n`))

	out, _ = s.run(0, "rollout undo --shard leases --wait=false")
	s.Expect(out).To(Equal("shard leases: asked for revision 1\n"))
	s.Eventually(latest).Should(HaveField("Name", first.Name))

	out, notes := s.run(0, "rollout restart --wait=false")
	s.Expect(notes).To(HavePrefix("note: shard events is left alone"))
	s.Expect(out).To(And(ContainSubstring("shard leases"), ContainSubstring("kube-apiserver"), Not(ContainSubstring("events"))))
	s.Eventually(latest).Should(HaveField("Changes", ConsistOf("restart")), "and the undo still holds")
	events := &appsv1.StatefulSet{ObjectMeta: s.meta("etcd-events")}
	s.Expect(s.get(events)).To(Succeed())
	s.Expect(events.Generation).To(BeEquivalentTo(1))
	_, notes = s.run(0, "rollout restart --shard events --wait=false")
	s.Expect(notes).To(HavePrefix("warning: shard events is one member in memory"))

	out, _ = s.run(0, "rollout status --watch=false")
	s.Expect(out).To(MatchRegexp(`^(shard \w+: Progressing: .*\n){3}(kube-\S+: Progressing: .*\n){3}$`))
	s.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.PausedUntil = "true" })
	out, _ = s.run(0, "rollout status --shard leases")
	s.Expect(out).To(HavePrefix("shard leases: Held: the plane is paused"))
	s.Expect(s.fails("rollout restart")).To(ContainSubstring("nothing was asked for"))
	s.edit(func(hcp *v1alpha1.HostedControlPlane) {
		hcp.Spec.PausedUntil, hcp.Spec.NodeSelector = "", map[string]string{"not a key": "a"}
	})
	s.Expect(s.fails("rollout status")).To(MatchRegexp("is stalled: spec.nodeSelector"))
}

func testExport(t *testing.T, s shell) {
	text, err := os.ReadFile("testdata/neighbours.yaml")
	s.Expect(err).NotTo(HaveOccurred())
	neighbours, err := decode(bytes.NewReader(text))
	s.Expect(err).NotTo(HaveOccurred())
	for _, o := range neighbours {
		o.SetNamespace(s.ns)
		s.Expect(kube.Create(s.ctx, o)).To(Succeed())
	}
	s.Eventually(s.objects).Should(And(HaveKey("PersistentVolumeClaim/drop-log-keep-store-0"), HaveKey("PersistentVolumeClaim/data-etcd-leases-2")))
	source, keys := s.objects(s), &corev1.Secret{ObjectMeta: s.meta("etcd-signer")}
	s.Expect(s.get(keys)).To(Succeed())

	plain, notes := s.run(0, "export")
	s.Expect(notes).To(And(ContainSubstring("it lacks every Secret"), ContainSubstring("data-etcd-0, data-etcd-7, data-etcd-leases-0")))
	s.Expect(plain).NotTo(ContainSubstring("kind: Secret\n"))
	full, notes := s.run(0, "export --secrets")
	s.Expect(notes).To(ContainSubstring("it holds the plane's private keys"))
	s.Expect(full).NotTo(MatchRegexp(`(?m)^ *(- )?(status|uid|resourceVersion|ownerReferences|managedFields|finalizers|creationTimestamp|clusterIPs|` +
		`nodePort|healthCheckNodePort|volumeName|holderIdentity|(pv|volume).kubernetes.io/.*):|controller-uid|clusterIP: \d|[0-9a-f]{8}(-[0-9a-f]{4}){3}-`))
	s.Expect(full).To(And(ContainSubstring("clusterIP: None"), ContainSubstring("example.com/kept")))

	objects, err := decode(strings.NewReader(full))
	s.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, o := range objects {
		names = append(names, o.GetKind()+"/"+o.GetName())
	}
	s.Expect(names).NotTo(ContainElement(MatchRegexp(`^(Pod|ControllerRevision)/|/(data|drop)-`)))
	s.Expect(names).To(ContainElement("Job/keep-job"))
	delete(source, "ConfigMap/shardplane-record-copy")
	for name := range source {
		if kind, _, _ := strings.Cut(name, "/"); kind != "Pod" && kind != "ControllerRevision" && !strings.Contains(name, "/data-") && !strings.Contains(name, "/drop-") {
			s.Expect(names).To(ContainElement(name))
		}
	}

	useOwnCluster(t)
	startOperator(t)
	apply := func(export string) {
		objects, err := decode(strings.NewReader(export))
		s.Expect(err).NotTo(HaveOccurred())
		for _, o := range objects {
			s.Expect(kube.Create(s.ctx, o, client.FieldValidation("Strict"))).To(Succeed(), "%s/%s", o.GetKind(), o.GetName())
		}
	}
	apply(plain)
	s.Eventually(s.condition(v1alpha1.ConditionDegraded)).Should(HavePrefix("True " + v1alpha1.ReasonAwaitingRestore))
	s.Expect(s.objects(s)).NotTo(HaveKey(HavePrefix("Secret/")), "the operator has made keys of its own")

	for _, o := range slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() != "Secret" }) {
		s.Expect(kube.Create(s.ctx, o, client.FieldValidation("Strict"))).To(Succeed())
	}
	set := &appsv1.StatefulSet{ObjectMeta: s.meta("etcd")}
	s.Eventually(func() (*appsv1.StatefulSet, error) { return set, s.get(set) }).Should(HaveField("OwnerReferences", HaveLen(1)), "it is adopted")
	s.Expect(set.Generation).To(BeEquivalentTo(1), "the adoption has changed the pods")
	copied := &corev1.Secret{ObjectMeta: s.meta(keys.Name)}
	s.Expect(s.get(copied)).To(Succeed())
	s.Expect(copied.Data).To(Equal(keys.Data))
	s.Expect(s.objects(s)).NotTo(HaveKey(HavePrefix("PersistentVolumeClaim/data-")))
}

//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/pki"
)

// theirEtcd is two single-member clusters that someone else runs, in a namespace of theirs.
type theirEtcd struct {
	ns   string
	ca   pki.KeyPair
	user pki.KeyPair
}

func TestUnmanagedPlane(t *testing.T) {
	p, theirs := newHosted(t, "../../examples/unmanaged.yaml"), &theirEtcd{ns: newNamespace(t)}
	spec := p.hcp.Spec.Etcd.Unmanaged
	spec.Endpoint, spec.Shards[0].Endpoint = theirs.url("main"), theirs.url("events")
	p.live(t, []step{
		{name: "asks for the client Secret", run: func(g *WithT, p *hosted) {
			theirs.start(p.ctx, g)
			g.Expect(kube.Create(p.ctx, p.hcp.DeepCopy())).To(Succeed())
			g.Eventually(p.condition(v1alpha1.ConditionValidConfiguration)).Should(And(
				HavePrefix("False UnmanagedEtcdMisconfigured"), ContainSubstring("etcd-client-ca.crt")))
		}},
		{name: "turns Available", run: func(g *WithT, p *hosted) {
			g.Expect(kube.Create(p.ctx, &corev1.Secret{ObjectMeta: p.meta(spec.TLS.ClientSecret.Name), Data: map[string][]byte{
				"etcd-client-ca.crt": theirs.ca.Cert, "etcd-client.crt": theirs.user.Cert, "etcd-client.key": theirs.user.Key,
			}})).To(Succeed())
			p.awaitSettled(g)
			g.Expect(p.names(g)).NotTo(ContainElement(HavePrefix("StatefulSet/")))
		}},
		{name: "keeps each kind in its shard", run: theirs.holdsEachKind},
		{name: "names a dead shard and serves on", run: theirs.losesEvents},
	})
}

func (e *theirEtcd) url(name string) string {
	return "https://" + plane.ServiceHost(name, e.ns) + ":2379"
}

func (e *theirEtcd) start(ctx context.Context, g *WithT) {
	var err error
	e.ca, err = pki.NewAuthority("theirs", time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	ca, err := pki.ParseAuthority(e.ca)
	g.Expect(err).NotTo(HaveOccurred())
	e.user, err = ca.Issue(pki.Request{CommonName: "tenant", Client: true}, time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	server, err := ca.Issue(pki.Request{CommonName: "etcd", Hosts: []string{plane.ServiceHost("*", e.ns)}, Server: true, Client: true}, time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(kube.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: "tls"},
		Data:       map[string][]byte{"ca.crt": e.ca.Cert, "tls.crt": server.Cert, "tls.key": server.Key},
	})).To(Succeed())

	for _, name := range []string{"main", "events"} {
		pod := restrictedPod(e.ns, name, corev1.Container{
			Image: "registry.k8s.io/etcd:v3.6.17",
			Command: []string{
				"etcd", "--data-dir=/data/etcd", "--listen-client-urls=https://0.0.0.0:2379", "--advertise-client-urls=" + e.url(name),
				"--client-cert-auth", "--trusted-ca-file=/tls/ca.crt", "--cert-file=/tls/tls.crt", "--key-file=/tls/tls.key",
			},
			VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}, {Name: "tls", MountPath: "/tls"}},
		})
		pod.Spec.Volumes = []corev1.Volume{{Name: "data"}, {Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "tls"}}}}
		g.Eventually(func() error { return kube.Create(ctx, pod) }).Should(Succeed()) // once the namespace has its account
		g.Expect(kube.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: name},
			Spec:       corev1.ServiceSpec{Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 2379}}},
		})).To(Succeed())
	}
}

func (e *theirEtcd) holdsEachKind(g *WithT, p *hosted) {
	tls, err := etcdcluster.ClientTLS(e.ca.Cert, e.user.Cert, e.user.Key)
	g.Expect(err).NotTo(HaveOccurred())
	both := etcdcluster.Cluster{
		Members: []etcdcluster.Member{{ClientURL: e.url("main")}, {ClientURL: e.url("events")}},
		TLS:     tls,
		Dial:    dial.Members(e.ns),
	}
	for home, k := range []kind{configMaps, events} {
		g.Expect(k.write(p.ctx, p.api(g), "routed")).To(Succeed())
		g.Expect(countKeys(p.ctx, both, home, "/registry/"+k.prefix+"/default/routed")).To(BeEquivalentTo(1))
		g.Expect(countKeys(p.ctx, both, 1-home, "/registry/"+k.prefix+"/")).To(BeZero())
	}
}

func (e *theirEtcd) losesEvents(g *WithT, p *hosted) {
	p.underWrites(g, func() {
		g.Expect(kube.DeleteAllOf(p.ctx, &corev1.Pod{}, client.InNamespace(e.ns), client.MatchingLabels{"app": "events"})).To(Succeed())
		g.Eventually(p.condition(v1alpha1.ConditionEtcdAvailable)).Should(HavePrefix("False UnmanagedEtcdUnreachable: shard events"))
		// Longer than the readiness probe takes to fail.
		g.Consistently(p.condition(v1alpha1.ConditionAvailable), 25*time.Second, time.Second).Should(HavePrefix("True"))
	}, configMaps)
	g.Expect(p.condition(v1alpha1.ConditionDegraded)(g)).To(HavePrefix("True ShardUnavailable"))
}

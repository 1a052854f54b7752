//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

const busybox = "docker.io/library/busybox:1.35.0"

// identity is a client that shows the certificate in a Secret, and trusts the authority in a ConfigMap.
func (p *hosted) identity(g Gomega, secret, stem, bundle, ca string) *tls.Config {
	var s corev1.Secret
	var c corev1.ConfigMap
	g.Expect(kube.Get(p.ctx, p.key(secret), &s)).To(Succeed())
	g.Expect(kube.Get(p.ctx, p.key(bundle), &c)).To(Succeed())
	config, err := etcdcluster.ClientTLS([]byte(c.Data[ca]), s.Data[stem+".crt"], s.Data[stem+".key"])
	g.Expect(err).NotTo(HaveOccurred())
	// Go would hold back a certificate from an authority that the server does not name.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &config.Certificates[0], nil }
	return config
}

// fetch gets a URL on a member's host name, through a port-forward.
func (p *hosted) fetch(config *tls.Config, url string) (string, error) {
	members := dial.Members(p.ns)
	transport := &http.Transport{
		TLSClientConfig:   config,
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return members(ctx, address) },
	}
	req, err := http.NewRequestWithContext(p.ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	resp, err := (&http.Client{Transport: transport, Timeout: 15 * time.Second}).Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func (p *hosted) leasesURL(port int, path string) string {
	return fmt.Sprintf("https://etcd-leases-0.etcd-discovery-leases.%s.svc:%d%s", p.ns, port, path)
}

// expectRefused retries, because a forwarded connection may be reset before the server's alert is read.
func (p *hosted) expectRefused(g *WithT, config *tls.Config, url string) {
	g.Eventually(func() error {
		body, err := p.fetch(config, url)
		if err == nil {
			return StopTrying("it was let in: " + body)
		}
		return err
	}, 30*time.Second).Should(MatchError(ContainSubstring("unknown certificate authority")))
}

func foreignCertificatesAreRefused(g *WithT, p *hosted) {
	peerPort, clientPort := p.leasesURL(2380, "/version"), p.leasesURL(2379, "/version")
	g.Expect(p.fetch(p.identity(g, "etcd-leases-peer-tls", "peer", "etcd-leases-trust", "peer-ca.crt"), peerPort)).To(ContainSubstring("etcdserver"))
	p.expectRefused(g, p.identity(g, "etcd-events-peer-tls", "peer", "etcd-leases-trust", "peer-ca.crt"), peerPort)

	apiserver := p.identity(g, "etcd-client-tls", "etcd-client", "etcd-ca", "ca.crt")
	g.Expect(p.fetch(apiserver, clientPort)).To(ContainSubstring("etcdserver"))
	p.expectRefused(g, p.identity(g, "etcd-metrics-client-tls", "etcd-client", "etcd-ca", "ca.crt"), clientPort)
	p.expectRefused(g, p.identity(g, "etcd-leases-peer-tls", "peer", "etcd-ca", "ca.crt"), clientPort)
	g.Expect(p.fetch(apiserver, p.leasesURL(2379, "/v3/kv/range"))).To(ContainSubstring("404 page not found"), "the gRPC gateway is off")
}

func onlyTheScraperScrapes(g *WithT, p *hosted) {
	scraper := p.identity(g, "etcd-metrics-client-tls", "etcd-client", "etcd-ca", "ca.crt")
	scraper.ServerName = "etcd-client-leases" // as the ServiceMonitor says
	g.Expect(p.fetch(scraper, p.leasesURL(2381, "/metrics"))).To(And(
		ContainSubstring("\netcd_mvcc_db_total_size_in_bytes "), ContainSubstring("\nshardplane_defrag_members_total 0")))
	p.expectRefused(g, p.identity(g, "etcd-client-tls", "etcd-client", "etcd-ca", "ca.crt"), p.leasesURL(2381, "/metrics"))
}

func unrelatedPodIsShutOut(g *WithT, p *hosted) {
	// The apiserver shows that the probe itself works. The wait lets the policy learn of the new pod.
	script := `probe() { if nc -w 2 "$1.$NS.svc" "$2" -e true 2>/dev/null; then echo "$1:$2 open"; else echo "$1:$2 shut"; fi; }
sleep 5
probe kube-apiserver 6443
probe etcd-client 2379
probe etcd-client-events 2379
probe etcd-client-leases 2381
probe etcd-leases-1.etcd-discovery-leases 2380
probe etcd-leases-1.etcd-discovery-leases 9980
probe etcd-leases-1.etcd-discovery-leases 9981`
	pod := restrictedPod(p.ns, "stranger", corev1.Container{
		Image: busybox, Command: []string{"sh", "-c", script}, Env: []corev1.EnvVar{{Name: "NS", Value: p.ns}},
	})
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	g.Expect(kube.Create(p.ctx, pod)).To(Succeed())
	g.Eventually(func(g Gomega) corev1.PodPhase { return p.pod(g, pod.Name).Status.Phase }).Should(Equal(corev1.PodSucceeded))
	g.Expect(kubernetes.NewForConfigOrDie(config).CoreV1().Pods(p.ns).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(p.ctx)).To(BeEquivalentTo(
		`kube-apiserver:6443 open
etcd-client:2379 shut
etcd-client-events:2379 shut
etcd-client-leases:2381 shut
etcd-leases-1.etcd-discovery-leases:2380 shut
etcd-leases-1.etcd-discovery-leases:9980 shut
etcd-leases-1.etcd-discovery-leases:9981 shut
`))
	g.Expect(kube.Delete(p.ctx, pod)).To(Succeed())
}

func restrictedPod(namespace, name string, main corev1.Container) *corev1.Pod {
	main.Name = "main"
	main.SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		RunAsUser:                new(int64(1000)),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{main}, EnableServiceLinks: new(false)}}
	pod.Namespace, pod.Name, pod.Labels = namespace, name, map[string]string{"app": name}
	return pod
}

// Package certificates shows on real servers that a renewed certificate needs no restart.
package certificates

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/shard"
)

const aggregated = "/apis/probe.example.com/v1"

// witness is a server that notes the certificate of its latest caller, and keeps no connection.
type witness struct {
	*httptest.Server
	last atomic.Pointer[string]
}

func newWitness(t *testing.T, address string, serving etcdcluster.TLSFiles) *witness {
	t.Helper()
	g, w := NewWithT(t), &witness{}
	w.last.Store(new(""))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	g.Expect(err).NotTo(HaveOccurred())
	pair, err := tls.LoadX509KeyPair(serving.Cert, serving.Key)
	g.Expect(err).NotTo(HaveOccurred())
	w.Server = &httptest.Server{
		Listener: listener,
		Config: &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/healthz" && r.URL.Path != aggregated {
				out.WriteHeader(http.StatusServiceUnavailable)
			}
		})},
		TLS: &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert, NextProtos: []string{},
			VerifyConnection: func(c tls.ConnectionState) error { w.last.Store(new(shown(c))); return nil }},
	}
	w.Config.SetKeepAlivesEnabled(false)
	w.StartTLS()
	t.Cleanup(w.Close)
	return w
}

func (w *witness) caller(Gomega) string { return *w.last.Load() }

func shown(c tls.ConnectionState) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.PeerCertificates[0].Raw}))
}

func servedAt(t *testing.T, url string, as etcdcluster.TLSFiles) func(Gomega) string {
	return func(g Gomega) string {
		config, err := as.ClientTLS()
		g.Expect(err).NotTo(HaveOccurred())
		conn, err := (&tls.Dialer{Config: config}).DialContext(t.Context(), "tcp", strings.TrimPrefix(url, "https://"))
		g.Expect(err).NotTo(HaveOccurred())
		defer func() { _ = conn.Close() }()
		secure, _ := conn.(*tls.Conn)
		return shown(secure.ConnectionState())
	}
}

func port(address string) int {
	return int(netip.MustParseAddrPort(strings.TrimPrefix(address, "https://")).Port())
}

func TestEveryProcessTakesUpRenewedCertificates(t *testing.T) {
	const anyPort, patience = "127.0.0.1:0", 3 * time.Minute
	g, ctx := NewWithT(t), t.Context()
	s := testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	p, etcd, api := s.Plane, s.PKI.Etcd(s.Plane.Shards[1]), s.PKI.APIServer(s.Plane)
	g.Expect(serverconfig.Sync(ctx, serverconfig.Stores{Cached: s.PKI, Live: s.PKI}, p, credentials.Set{})).Error().NotTo(HaveOccurred())
	p.Record.KeysIssued = true

	// A witness stands in for the third member, on both of its ports.
	s.Stop(2)
	members := s.Cluster.Members
	peer := newWitness(t, strings.TrimPrefix(members[2].PeerURL, "https://"), etcd.Peer)
	etcdClient := newWitness(t, strings.TrimPrefix(members[2].ClientURL, "https://"), etcd.Server)
	frontProxy := newWitness(t, anyPort, api.Serving)

	free := newWitness(t, anyPort, api.Serving)
	free.Close()
	endpoints := func(shard.Shard) []string {
		return []string{members[0].ClientURL, members[1].ClientURL, members[2].ClientURL}
	}
	testenv.Start(t, kubebin.APIServer, append(kubeflags.APIServer(p, s.PKI, kubeflags.Listen{IP: "127.0.0.1", Port: port(free.URL)}, kubeflags.Etcd{Endpoints: endpoints}), "--advertise-address=127.0.0.1")...)
	admin := etcdcluster.TLSFiles{CA: api.Serving.CA, Cert: s.PKI.Path(credentials.SuperAdmin, "tls.crt"), Key: s.PKI.Path(credentials.SuperAdmin, "tls.key")}
	kube := kubernetes.NewForConfigOrDie(&rest.Config{Host: free.URL, TLSClientConfig: rest.TLSClientConfig{CAFile: admin.CA, CertFile: admin.Cert, KeyFile: admin.Key}})
	g.Eventually(kube.CoreV1().Services("default").Create, patience, time.Second).WithArguments(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}, metav1.CreateOptions{}).ShouldNot(BeNil())
	raw := kube.Discovery().RESTClient()
	g.Expect(raw.Post().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").SetHeader("Content-Type", "application/yaml").Body(fmt.Appendf(nil,
		`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.probe.example.com}, spec: {group: probe.example.com, version: v1,
  groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: default, name: probe, port: %d}}}`, port(frontProxy.URL))).Do(ctx).Error()).To(Succeed())

	type use struct {
		file string
		seen func(Gomega) string
	}
	uses := map[string]use{
		"etcd's client port":    {etcd.Server.Cert, servedAt(t, members[0].ClientURL, etcd.Root)},
		"etcd's peer port":      {etcd.Peer.Cert, servedAt(t, members[0].PeerURL, etcd.Peer)},
		"etcd as a peer":        {etcd.Peer.Cert, peer.caller},
		"the apiserver's port":  {api.Serving.Cert, servedAt(t, free.URL, admin)},
		"the apiserver to etcd": {api.Etcd.Cert, etcdClient.caller},
		"the apiserver as proxy": {api.FrontProxy.Cert, func(g Gomega) string {
			g.Expect(raw.Get().AbsPath(aggregated).MaxRetries(0).Do(ctx).Error()).To(Succeed())
			return frontProxy.caller(g)
		}},
	}
	for program, c := range map[string]struct {
		files credentials.ControllerFiles
		flags []string
	}{
		kubebin.ControllerManager: {s.PKI.ControllerManager(), kubeflags.ControllerManager(p, s.PKI, kubeflags.Listen{IP: "127.0.0.1"})},
		kubebin.Scheduler:         {s.PKI.Scheduler(), kubeflags.Scheduler(p, s.PKI, kubeflags.Listen{IP: "127.0.0.1"})},
	} {
		w := newWitness(t, anyPort, api.Serving)
		testenv.Start(t, program, append(c.flags, "--master="+w.URL)...)
		uses[program] = use{filepath.Join(filepath.Dir(c.files.Kubeconfig), "tls.crt"), w.caller}
	}

	inUse := func() (certs []string) {
		for name, u := range uses {
			cert, err := os.ReadFile(u.file)
			g.Expect(err).NotTo(HaveOccurred())
			g.Eventually(u.seen, patience, 200*time.Millisecond).Should(Equal(string(cert)), name)
			certs = append(certs, string(cert))
		}
		return certs
	}
	first := inUse()
	p.Spec.Certificates.LeafLifetime = &metav1.Duration{Duration: time.Hour} // which the present ones exceed
	g.Expect(credentials.Sync(ctx, s.PKI, p, "https://unused", time.Now())).Error().NotTo(HaveOccurred())
	g.Expect(inUse()).To(HaveEach(Not(BeElementOf(first))))
}

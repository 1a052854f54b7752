//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// api is an administrator's client of the hosted API, from the kubeconfig that the CLI prints.
func (p *hosted) api(g Gomega) kubernetes.Interface {
	kubeconfig, err := shardplane(p.ctx, "kubeconfig", p.hcp.Name, "-n", p.ns)
	g.Expect(err).NotTo(HaveOccurred())
	api, _, err := p.connect(kubeconfig)
	g.Expect(err).NotTo(HaveOccurred())
	return api
}

func (p *hosted) connect(kubeconfig []byte) (kubernetes.Interface, *http.Client, error) {
	admin, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	// A local plane is reached where its kubeconfig says.
	if admin.QPS = -1; !strings.HasPrefix(admin.Host, "https://127.0.0.1:") {
		admin.Dial = p.dialAPI
	}
	transport, err := rest.HTTPClientFor(admin)
	if err != nil {
		return nil, nil, err
	}
	api, err := kubernetes.NewForConfigAndClient(admin, transport)
	return api, transport, err
}

// dialAPI goes through the Service where the test runs on a node, and else to a pod that is ready.
func (p *hosted) dialAPI(ctx context.Context, network, _ string) (net.Conn, error) {
	const port = "6443"
	if os.Getenv("E2E_CLUSTER") != "" {
		var service corev1.Service
		if err := kube.Get(ctx, p.key("kube-apiserver"), &service); err != nil {
			return nil, err
		}
		return (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, net.JoinHostPort(service.Spec.ClusterIP, port))
	}
	var list corev1.PodList
	if err := kube.List(ctx, &list, client.InNamespace(p.ns), client.MatchingLabels{"app": "kube-apiserver"}); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(list.Items, isReady)
	if i < 0 {
		return nil, fmt.Errorf("no apiserver is ready in %s", p.ns)
	}
	return dial(ctx, p.key(list.Items[i].Name), port)
}

// login is the administrator's newest kubeconfig.
type login struct{ kubeconfig atomic.Pointer[string] }

// followLogin reads the Secret that status names, until ctx ends.
func (p *hosted) followLogin(ctx context.Context, g Gomega) *login {
	ref, l := p.current(g).Status.Kubeconfig, &login{}
	g.Expect(ref).NotTo(BeNil(), "status names no kubeconfig")
	read := func(ctx context.Context) {
		var secret corev1.Secret
		if kube.Get(ctx, p.key(ref.Name), &secret) == nil {
			l.kubeconfig.Store(new(string(secret.Data[ref.Key])))
		}
	}
	read(ctx)
	g.Expect(l.kubeconfig.Load()).NotTo(BeNil(), "Secret %s cannot be read", ref.Name)
	go wait.UntilWithContext(ctx, read, time.Second)
	return l
}

// user is one client, which connects anew when its credentials change.
type user struct {
	plane *hosted
	login *login

	kubeconfig string
	client     kubernetes.Interface
	http       *http.Client
}

func (u *user) api() (kubernetes.Interface, error) {
	if newest := *u.login.kubeconfig.Load(); u.client == nil || newest != u.kubeconfig {
		api, transport, err := u.plane.connect([]byte(newest))
		if err != nil {
			return nil, err
		}
		u.hangUp()
		u.kubeconfig, u.client, u.http = newest, api, transport
	}
	return u.client, nil
}

func (u *user) hangUp() {
	if u.http != nil {
		utilnet.CloseIdleConnectionsFor(u.http.Transport)
	}
}

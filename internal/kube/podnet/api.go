package podnet

import (
	"context"
	"net"
	"net/http"
	"strconv"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/plane"
)

// API returns an administrator's configuration for one apiserver's pod, whatever address the kubeconfig
// has. hangUp closes its connections.
func (d Dial) API(kubeconfig []byte, pod client.ObjectKey) (_ *rest.Config, hangUp func(), _ error) {
	admin, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	tls, err := rest.TLSConfigFor(admin)
	if err != nil {
		return nil, nil, err
	}
	transport := &http.Transport{TLSClientConfig: tls, MaxIdleConnsPerHost: 8, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return d(ctx, pod, strconv.Itoa(plane.APIServerPort))
	}}
	return &rest.Config{Host: plane.APIServerURL(pod.Namespace), Transport: transport, QPS: -1}, transport.CloseIdleConnections, nil
}

package podnet

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Forward dials through the management cluster's apiserver, as kubectl port-forward does but
// with no local listener for others to use.
func Forward(config *rest.Config) (Dial, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, pod client.ObjectKey, port string) (net.Conn, error) {
		endpoint := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
		type dialed struct {
			conn net.Conn
			err  error
		}
		// client-go's dialers take no context.
		result := make(chan dialed)
		go func() {
			conn, err := forward(config, endpoint, port)
			select {
			case result <- dialed{conn, err}:
			case <-ctx.Done():
				if err == nil {
					_ = conn.Close()
				}
			}
		}()
		select {
		case d := <-result:
			if d.err != nil {
				return nil, fmt.Errorf("port-forward to %s: %w", pod.Name, d.err)
			}
			return d.conn, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}, nil
}

func forward(config *rest.Config, endpoint *url.URL, port string) (net.Conn, error) {
	tunnel, err := openTunnel(config, endpoint)
	if err != nil {
		return nil, err
	}
	// Kubelet connects once it has a request's two streams.
	var streams [2]httpstream.Stream
	for i, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if streams[i], err = tunnel.CreateStream(headers); err != nil {
			_ = tunnel.Close()
			return nil, err
		}
	}
	// A pipe gives the stream the deadlines that TLS and gRPC expect. Either end's close ends all.
	near, far := net.Pipe()
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_ = far.Close()
	}
	go func() { _, _ = io.Copy(io.Discard, streams[0]) }()
	go relay(far, streams[1])
	go func() {
		relay(streams[1], far)
		_ = tunnel.Close()
	}()
	return near, nil
}

func openTunnel(config *rest.Config, endpoint *url.URL) (httpstream.Connection, error) {
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(endpoint, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, endpoint)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(overWebSocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

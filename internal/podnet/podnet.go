// Package podnet reaches a plane's pods from outside its namespace, with no DNS: by their
// addresses from within the management cluster, and by port-forward from anywhere else.
package podnet

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane"
)

// Dial opens a connection to a port of a pod.
type Dial func(ctx context.Context, pod client.ObjectKey, port string) (net.Conn, error)

// Direct dials the address that pods has for a pod.
func Direct(pods client.Reader) Dial {
	return func(ctx context.Context, key client.ObjectKey, port string) (net.Conn, error) {
		var pod corev1.Pod
		if err := pods.Get(ctx, key, &pod); err != nil {
			return nil, err
		}
		if pod.Status.PodIP == "" {
			return nil, fmt.Errorf("pod %s has no address", key.Name)
		}
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, port))
	}
}

// Members dials etcd members by their host names, whose first label is their pod's name.
func (d Dial) Members(namespace string) etcdcluster.Dialer {
	return func(ctx context.Context, address string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(host, ".")
		return d(ctx, client.ObjectKey{Namespace: namespace, Name: name}, port)
	}
}

// Space is a sidecar's answer at SpacePath.
type Space struct {
	FreeBytes int64 `json:"freeBytes"`
}

// SpacePath is where a sidecar says how much room its member's volume has.
const SpacePath = "/space"

// Room returns a function that asks a member's sidecar for the free bytes on its volume.
// With a nil dial, it resolves the member's host name.
func Room(dial etcdcluster.Dialer) func(context.Context, etcdcluster.Member) (int64, error) {
	transport := &http.Transport{DisableKeepAlives: true}
	if dial != nil {
		transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) }
	}
	sidecars := &http.Client{Transport: transport, Timeout: 5 * time.Second}
	return func(ctx context.Context, m etcdcluster.Member) (int64, error) {
		member, err := url.Parse(m.ClientURL)
		if err != nil {
			return 0, err
		}
		sidecar := url.URL{Scheme: "http", Host: net.JoinHostPort(member.Hostname(), strconv.Itoa(plane.SidecarPort)), Path: SpacePath}
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, sidecar.String(), http.NoBody)
		if err != nil {
			return 0, err
		}
		resp, err := sidecars.Do(req)
		if err != nil {
			return 0, err
		}
		defer func() { _ = resp.Body.Close() }()
		if resp.StatusCode != http.StatusOK {
			return 0, fmt.Errorf("its sidecar answers %s", resp.Status)
		}
		var space Space
		err = json.NewDecoder(io.LimitReader(resp.Body, 1<<10)).Decode(&space)
		return space.FreeBytes, err
	}
}

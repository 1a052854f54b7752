// Package podnet reaches a plane's pods from outside its namespace, with no DNS: by their
// addresses from within the management cluster, and by port-forward from anywhere else.
package podnet

import (
	"context"
	"fmt"
	"net"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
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

// Ready reports whether a pod exists, serves, and is not about to end.
func Ready(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Condition is the zero value if the pod has none of that type.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/delay"
)

type fault int

const (
	sound fault = iota
	// frozen pods are not ready, and take connections without ever answering.
	frozen
	// crashing apiservers change their status all the time.
	crashing
	// obstructed planes fail every pass, as one of their objects has become someone else's.
	obstructed
)

const crashEvery = 2 * time.Second

// faults has each broken plane's, by namespace.
type faults struct{ sync.Map }

func (f *faults) of(namespace string) fault {
	kind, _ := f.Load(namespace)
	known, _ := kind.(fault)
	return known
}

func (f *faults) stops(pod *corev1.Pod) bool {
	return f.of(pod.Namespace) == frozen || f.of(pod.Namespace) == crashing && pod.Labels["app"] == kubebin.APIServer
}

// afflict breaks the first planes, a third in each way, and keeps them so until ctx ends.
func (f *fleet) afflict(ctx context.Context, count int) error {
	return each(0, count, func(i int) error {
		kind, namespace := frozen+fault(i%3), namespaceOf(i)
		f.faults.Store(namespace, kind)
		if kind == obstructed {
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "etcd"}}
			return f.management.live.Patch(ctx, account, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":null,"ownerReferences":null}}`)))
		}
		if kind == crashing {
			go func() {
				for delay.Sleep(ctx, crashEvery) {
					_ = f.touchStopped(ctx, namespace) // the next crash will do
				}
			}()
		}
		return f.touchStopped(ctx, namespace)
	})
}

// touchStopped changes the status of each pod that a fault stops.
func (f *fleet) touchStopped(ctx context.Context, namespace string) error {
	var pods corev1.PodList
	err := f.management.cached.List(ctx, &pods, client.InNamespace(namespace))
	for _, pod := range pods.Items {
		if err == nil && f.faults.stops(&pod) {
			patch := fmt.Appendf(nil, `{"status":{"message":"failing at %d"}}`, time.Now().UnixMilli())
			err = f.management.live.Status().Patch(ctx, &pod, client.RawPatch(types.MergePatchType, patch))
		}
	}
	return err
}

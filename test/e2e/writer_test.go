//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
)

const (
	guestNamespace = "default"
	// maxWrites bounds each writer.
	maxWrites = 5000
)

// kind is something that the tests write, and where it is kept in etcd.
type kind struct {
	prefix string
	create func(context.Context, kubernetes.Interface, metav1.ObjectMeta) error
}

var (
	configMaps = kind{"configmaps", func(ctx context.Context, api kubernetes.Interface, m metav1.ObjectMeta) error {
		_, err := api.CoreV1().ConfigMaps(m.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: m}, metav1.CreateOptions{})
		return err
	}}
	leases = kind{"leases", func(ctx context.Context, api kubernetes.Interface, m metav1.ObjectMeta) error {
		_, err := api.CoordinationV1().Leases(m.Namespace).Create(ctx, &coordinationv1.Lease{ObjectMeta: m}, metav1.CreateOptions{})
		return err
	}}
	events = kind{"events", func(ctx context.Context, api kubernetes.Interface, m metav1.ObjectMeta) error {
		event := &corev1.Event{ObjectMeta: m, InvolvedObject: corev1.ObjectReference{Namespace: m.Namespace}}
		_, err := api.CoreV1().Events(m.Namespace).Create(ctx, event, metav1.CreateOptions{})
		return err
	}}
)

func (k kind) write(ctx context.Context, api kubernetes.Interface, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return k.create(ctx, api, metav1.ObjectMeta{Namespace: guestNamespace, Name: name})
}

func (k kind) stored(ctx context.Context, api kubernetes.Interface) (sets.Set[string], error) {
	client := api.CoreV1().RESTClient()
	if k.prefix == leases.prefix {
		client = api.CoordinationV1().RESTClient()
	}
	data, err := client.Get().Namespace(guestNamespace).Resource(k.prefix).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var list metav1.PartialObjectMetadataList
	err = json.Unmarshal(data, &list)
	names := sets.New[string]()
	for _, item := range list.Items {
		names.Insert(item.Name)
	}
	return names, err
}

// underWrites runs disturb while each kind is being written, and then checks that every write that
// was acknowledged is there. A write that failed may or may not be.
func (p *hosted) underWrites(g *WithT, disturb func(), kinds ...kind) {
	api, run := p.api(g), rand.String(5)
	ctx, stop := context.WithCancel(p.ctx)
	defer stop()
	acknowledged := make([][]string, len(kinds))
	var writers sync.WaitGroup
	for i, k := range kinds {
		writers.Go(func() {
			for n := 0; n < maxWrites && ctx.Err() == nil; n++ {
				if name := fmt.Sprintf("w-%s-%d", run, n); k.write(ctx, api, name) == nil {
					acknowledged[i] = append(acknowledged[i], name)
				}
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	disturb()
	stop()
	writers.Wait()
	for i, k := range kinds {
		g.Expect(len(acknowledged[i])).To(BeNumerically(">=", 10), "too few writes of %s succeeded to show anything", k.prefix)
		var stored sets.Set[string]
		g.Eventually(func() (err error) { stored, err = k.stored(p.ctx, api); return err }).Should(Succeed())
		lost := sets.List(sets.New(acknowledged[i]...).Difference(stored))
		g.Expect(lost).To(BeEmpty(), "lost %s: %s", k.prefix, strings.Join(lost, " "))
	}
}

package local_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/test/internal/tenant"
)

// writer creates objects in one shard without pause, and records each acknowledgement.
type writer struct {
	p      *plane
	shard  string
	create func(ctx context.Context, api kubernetes.Interface, name string) error
	list   func(ctx context.Context, api kubernetes.Interface) (runtime.Object, error)

	mu       sync.Mutex
	api      kubernetes.Interface
	acked    []string
	failures []error
	last     time.Time
	gap      time.Duration
}

// writers has one for each shard of the example.
type writers []*writer

// startWriters uses the kubeconfig as it is now, and no later one.
func (p *plane) startWriters() writers {
	create, list := metav1.CreateOptions{}, metav1.ListOptions{}
	all := writers{{
		shard: "default",
		create: func(ctx context.Context, api kubernetes.Interface, name string) error {
			_, err := api.CoreV1().ConfigMaps(namespace).Create(ctx, configMap(name), create)
			return err
		},
		list: func(ctx context.Context, api kubernetes.Interface) (runtime.Object, error) {
			return api.CoreV1().ConfigMaps(namespace).List(ctx, list)
		},
	}, {
		shard: "events",
		create: func(ctx context.Context, api kubernetes.Interface, name string) error {
			_, err := api.CoreV1().Events(namespace).Create(ctx, tenant.Event(name), create)
			return err
		},
		list: func(ctx context.Context, api kubernetes.Interface) (runtime.Object, error) {
			return api.CoreV1().Events(namespace).List(ctx, list)
		},
	}, {
		shard: "leases",
		create: func(ctx context.Context, api kubernetes.Interface, name string) error {
			_, err := api.CoordinationV1().Leases(namespace).Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}, create)
			return err
		},
		list: func(ctx context.Context, api kubernetes.Interface) (runtime.Object, error) {
			return api.CoordinationV1().Leases(namespace).List(ctx, list)
		},
	}}
	var running sync.WaitGroup
	for _, w := range all {
		w.p, w.api, w.last = p, p.api(), time.Now()
		running.Go(func() { w.run(p.t.Context()) })
	}
	p.t.Cleanup(running.Wait)
	all.check("the start")
	return all
}

func (w *writer) run(ctx context.Context) {
	pace := time.NewTicker(50 * time.Millisecond)
	defer pace.Stop()
	for i := 0; ctx.Err() == nil; i++ {
		name := fmt.Sprint("written-", i)
		request, cancel := context.WithTimeout(ctx, 30*time.Second)
		err := w.create(request, w.client(), name)
		cancel()
		w.mu.Lock()
		if err != nil {
			w.failures = append(w.failures, err)
		} else {
			w.acked, w.gap, w.last = append(w.acked, name), max(w.gap, time.Since(w.last)), time.Now()
		}
		w.mu.Unlock()
		<-pace.C
	}
}

func (w *writer) client() kubernetes.Interface {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.api
}

func (w *writer) use(api kubernetes.Interface) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.api = api
}

func (w *writer) acknowledged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.acked)
}

// awaitMore returns once a write that began after the call has been acknowledged.
func (w *writer) awaitMore() {
	w.p.t.Helper()
	had := len(w.acknowledged())
	w.p.Eventually(func() int { return len(w.acknowledged()) }).Should(BeNumerically(">", had+1), "writes to shard "+w.shard)
}

// forget is for a shard in memory that has started empty.
func (w *writer) forget() {
	w.p.t.Helper()
	w.awaitMore()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acked = nil
}

// check fails unless each shard takes writes and holds all that it has acknowledged.
func (all writers) check(after string) {
	for _, w := range all {
		p := w.p
		p.t.Helper()
		w.awaitMore()
		acked, held := w.acknowledged(), map[string]bool{}
		var list runtime.Object
		p.Eventually(func() (err error) {
			list, err = w.list(p.ctx(), w.client())
			return err
		}).Should(Succeed())
		p.Expect(meta.EachListItem(list, func(o runtime.Object) error {
			held[o.(metav1.Object).GetName()] = true
			return nil
		})).To(Succeed())
		total := len(acked)
		p.Expect(slices.DeleteFunc(acked, func(name string) bool { return held[name] })).To(BeEmpty(), "lost from shard %s after %s", w.shard, after)

		w.mu.Lock()
		p.t.Logf("after %s, shard %s holds all %d writes; %d failed, longest gap %s %v",
			after, w.shard, total, len(w.failures), w.gap.Round(10*time.Millisecond), w.failures[:min(1, len(w.failures))])
		w.failures, w.gap = nil, 0
		w.mu.Unlock()
	}
}

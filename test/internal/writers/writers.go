// Package writers measures the gaps in each kind's writes while something is done to a plane.
package writers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	// Interval is the time between two writes of a kind, and so the resolution of a gap.
	Interval = 20 * time.Millisecond
	// margin is how long writes go on before and after.
	margin     = 2 * time.Second
	writeLimit = 30 * time.Second
	// patience is how long a writer waits for an answer before it goes on. etcd drops the writes that meet a
	// change of leader, and says so after 7 s. Those are failures, but no gap, as the kind takes other writes.
	patience       = 500 * time.Millisecond
	objectSize     = 1024
	writersPerKind = 4
	// writersNamespace has none of the seeded objects, so it is quick to list.
	writersNamespace = metav1.NamespacePublic
)

// Writes is what the writers of one kind saw.
type Writes struct {
	schema.GroupVersionResource
	create func(context.Context, metav1.ObjectMeta) (metav1.Object, error)

	mu       sync.Mutex
	Acked    []types.UID
	Failures []Failure
	lastAck  time.Time
	Longest  Gap
	Timings  []Timing
	// during is true while the thing is being done.
	during bool
}

// Timing is that of an acknowledged write.
type Timing struct {
	Took   time.Duration
	During bool
}

// Failure is a write that was not acknowledged.
type Failure struct {
	At    time.Time
	Cause error
}

// Gap is a time without an acknowledged write.
type Gap struct {
	From   time.Time
	Length time.Duration
}

// Traffic is writes to a kind that moves, and to one that stays behind in its shard.
type Traffic struct {
	Moving, Staying *Writes
}

// During runs do with writes before, during and after it. It fails if one that was acknowledged is then missing.
func During(ctx context.Context, config *rest.Config, do func() error) (Traffic, error) {
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return Traffic{}, err
	}
	data := map[string]string{"data": strings.Repeat("x", objectSize)}
	t := Traffic{
		Moving: &Writes{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("configmaps"), create: func(ctx context.Context, meta metav1.ObjectMeta) (metav1.Object, error) {
			return api.CoreV1().ConfigMaps(writersNamespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: data}, metav1.CreateOptions{})
		}},
		Staying: &Writes{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("secrets"), create: func(ctx context.Context, meta metav1.ObjectMeta) (metav1.Object, error) {
			return api.CoreV1().Secrets(writersNamespace).Create(ctx, &corev1.Secret{ObjectMeta: meta, StringData: data}, metav1.CreateOptions{})
		}},
	}
	return t, around(ctx, config, do, t.Moving, t.Staying)
}

// ManyKinds are enough that each of three members is likely to have the connection of one. They take an Empty object.
var ManyKinds = []schema.GroupVersionResource{
	{Version: "v1", Resource: "configmaps"},
	{Version: "v1", Resource: "secrets"},
	{Version: "v1", Resource: "serviceaccounts"},
	{Version: "v1", Resource: "limitranges"},
	{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"},
}

// Empty returns an object that has only a name. The apiserver takes its kind from the path.
func Empty(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": name}}}
}

// OfManyKinds is During for ManyKinds.
func OfManyKinds(ctx context.Context, config *rest.Config, do func() error) (all []*Writes, _ error) {
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	for _, kind := range ManyKinds {
		all = append(all, &Writes{GroupVersionResource: kind, create: func(ctx context.Context, meta metav1.ObjectMeta) (metav1.Object, error) {
			return api.Resource(kind).Namespace(writersNamespace).Create(ctx, Empty(meta.Name), metav1.CreateOptions{})
		}})
	}
	return all, around(ctx, config, do, all...)
}

func around(ctx context.Context, config *rest.Config, do func() error, all ...*Writes) (err error) {
	writing, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, w := range all {
		w.lastAck = time.Now()
		for i := range writersPerKind {
			running.Go(func() { w.write(writing, i) })
		}
	}
	mark := func(during bool) {
		for _, w := range all {
			w.mu.Lock()
			w.during = during
			w.mu.Unlock()
		}
	}
	time.Sleep(margin)
	mark(true)
	err = do()
	if mark(false); err == nil {
		time.Sleep(margin)
	}
	stop()
	running.Wait()
	if err != nil {
		return err
	}
	for _, w := range all {
		w.closeGap() // one that never ended counts too
	}
	for _, w := range all {
		err = errors.Join(err, w.check(ctx, config))
	}
	return err
}

// write is one writer. Between them, a kind's writers begin a write every Interval.
func (w *Writes) write(ctx context.Context, writer int) {
	time.Sleep(time.Duration(writer) * Interval)
	began := time.Now()
	tick := time.NewTicker(writersPerKind * Interval)
	defer tick.Stop()
	var underWay sync.WaitGroup
	defer underWay.Wait()
	for i := 0; ctx.Err() == nil; i++ {
		answered := make(chan struct{})
		underWay.Go(func() {
			defer close(answered)
			w.writeOne(ctx, fmt.Sprintf("writer-%d-%d-%d", began.Unix(), writer, i))
		})
		select {
		case <-answered:
		case <-time.After(patience):
		}
		<-tick.C
	}
}

func (w *Writes) writeOne(ctx context.Context, name string) {
	request, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	began := time.Now()
	stored, err := w.create(request, metav1.ObjectMeta{Name: name})
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.closeGap()
		w.Acked, w.Timings = append(w.Acked, stored.GetUID()), append(w.Timings, Timing{time.Since(began), w.during})
	} else if ctx.Err() == nil {
		w.Failures = append(w.Failures, Failure{time.Now(), err})
	}
}

func (w *Writes) closeGap() {
	now := time.Now()
	if length := now.Sub(w.lastAck); length > w.Longest.Length {
		w.Longest = Gap{w.lastAck, length}
	}
	w.lastAck = now
}

func (w *Writes) check(ctx context.Context, config *rest.Config) error {
	if len(w.Acked) == 0 {
		return fmt.Errorf("no write of %s was acknowledged", w.Resource)
	}
	api, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	list, err := api.Resource(w.GroupVersionResource).Namespace(writersNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list %s: %w", w.Resource, err)
	}
	missing := sets.New(w.Acked...)
	for _, stored := range list.Items {
		missing.Delete(stored.UID)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%d of %d acknowledged writes of %s are lost", len(missing), len(w.Acked), w.Resource)
	}
	return nil
}

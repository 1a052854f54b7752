// Package writers measures the gaps in two kinds' writes while ConfigMaps move and Secrets stay.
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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	// Interval is the time between two writes of a kind, and so the resolution of a gap.
	Interval = 20 * time.Millisecond
	// margin is how long writes go on before and after.
	margin         = 2 * time.Second
	writeLimit     = 30 * time.Second
	objectSize     = 1024
	writersPerKind = 4
	// writersNamespace has none of the seeded objects, so it is quick to list.
	writersNamespace = metav1.NamespacePublic
)

// Writes is what the writers of one kind saw.
type Writes struct {
	Resource string
	create   func(context.Context, metav1.ObjectMeta) (metav1.Object, error)

	mu       sync.Mutex
	Acked    []types.UID
	Failures []Failure
	lastAck  time.Time
	Longest  Gap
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
		Moving: &Writes{Resource: "configmaps", create: func(ctx context.Context, meta metav1.ObjectMeta) (metav1.Object, error) {
			return api.CoreV1().ConfigMaps(writersNamespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: data}, metav1.CreateOptions{})
		}},
		Staying: &Writes{Resource: "secrets", create: func(ctx context.Context, meta metav1.ObjectMeta) (metav1.Object, error) {
			return api.CoreV1().Secrets(writersNamespace).Create(ctx, &corev1.Secret{ObjectMeta: meta, StringData: data}, metav1.CreateOptions{})
		}},
	}
	writing, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, w := range []*Writes{t.Moving, t.Staying} {
		w.lastAck = time.Now()
		for i := range writersPerKind {
			running.Go(func() { w.write(writing, i) })
		}
	}
	time.Sleep(margin)
	if err = do(); err == nil {
		time.Sleep(margin)
	}
	stop()
	running.Wait()
	if err != nil {
		return t, err
	}
	// A gap that never ended counts too.
	t.Moving.closeGap()
	t.Staying.closeGap()
	return t, errors.Join(t.Moving.check(ctx, config), t.Staying.check(ctx, config))
}

// write waits for each answer. Between them, a kind's writers begin a write every Interval.
func (w *Writes) write(ctx context.Context, writer int) {
	time.Sleep(time.Duration(writer) * Interval)
	began := time.Now()
	tick := time.NewTicker(writersPerKind * Interval)
	defer tick.Stop()
	for i := 0; ctx.Err() == nil; i++ {
		request, cancel := context.WithTimeout(ctx, writeLimit)
		stored, err := w.create(request, metav1.ObjectMeta{Name: fmt.Sprintf("writer-%d-%d-%d", began.Unix(), writer, i)})
		cancel()
		w.mu.Lock()
		if err == nil {
			w.closeGap()
			w.Acked = append(w.Acked, stored.GetUID())
		} else if ctx.Err() == nil {
			w.Failures = append(w.Failures, Failure{time.Now(), err})
		}
		w.mu.Unlock()
		<-tick.C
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
	list, err := api.Resource(corev1.SchemeGroupVersion.WithResource(w.Resource)).Namespace(writersNamespace).List(ctx, metav1.ListOptions{})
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

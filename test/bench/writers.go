package main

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
	writersPerKind = 4
	// writersNamespace has none of the seeded objects, so it is quick to list.
	writersNamespace = metav1.NamespacePublic
)

// writes is what the writers of one kind saw.
type writes struct {
	resource string
	create   func(context.Context, metav1.ObjectMeta) (metav1.Object, error)

	mu       sync.Mutex
	acked    []types.UID
	failures []failure
	lastAck  time.Time
	longest  gap
}

type failure struct {
	at    time.Time
	cause error
}

// gap is a time without an acknowledged write.
type gap struct {
	from   time.Time
	length time.Duration
}

// traffic is writes to a kind that moves, and to one that stays behind in its shard.
type traffic struct {
	moving, staying *writes
}

// underWrites runs do with writes before, during and after it. It fails if one that was acknowledged is then missing.
func underWrites(ctx context.Context, config *rest.Config, do func() error) (traffic, error) {
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return traffic{}, err
	}
	data := map[string]string{"data": strings.Repeat("x", objectSize)}
	t := traffic{
		moving: &writes{resource: "configmaps", create: func(ctx context.Context, meta metav1.ObjectMeta) (metav1.Object, error) {
			return api.CoreV1().ConfigMaps(writersNamespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: data}, metav1.CreateOptions{})
		}},
		staying: &writes{resource: "secrets", create: func(ctx context.Context, meta metav1.ObjectMeta) (metav1.Object, error) {
			return api.CoreV1().Secrets(writersNamespace).Create(ctx, &corev1.Secret{ObjectMeta: meta, StringData: data}, metav1.CreateOptions{})
		}},
	}
	writing, stop := context.WithCancel(ctx)
	var writers sync.WaitGroup
	for _, w := range []*writes{t.moving, t.staying} {
		w.lastAck = time.Now()
		for i := range writersPerKind {
			writers.Go(func() { w.write(writing, i) })
		}
	}
	time.Sleep(rampUp)
	if err = do(); err == nil {
		time.Sleep(rampUp)
	}
	stop()
	writers.Wait()
	if err != nil {
		return t, err
	}
	// A gap that never ended counts too.
	t.moving.closeGap()
	t.staying.closeGap()
	return t, errors.Join(t.moving.check(ctx, config), t.staying.check(ctx, config))
}

// write waits for each answer. Between them, a kind's writers begin a write every writeInterval.
func (w *writes) write(ctx context.Context, writer int) {
	time.Sleep(time.Duration(writer) * writeInterval)
	tick := time.NewTicker(writersPerKind * writeInterval)
	defer tick.Stop()
	for i := 0; ctx.Err() == nil; i++ {
		request, cancel := context.WithTimeout(ctx, writeLimit)
		stored, err := w.create(request, metav1.ObjectMeta{Name: fmt.Sprintf("writer-%d-%d", writer, i)})
		cancel()
		w.mu.Lock()
		if err == nil {
			w.closeGap()
			w.acked = append(w.acked, stored.GetUID())
		} else if ctx.Err() == nil {
			w.failures = append(w.failures, failure{time.Now(), err})
		}
		w.mu.Unlock()
		<-tick.C
	}
}

func (w *writes) closeGap() {
	now := time.Now()
	if length := now.Sub(w.lastAck); length > w.longest.length {
		w.longest = gap{w.lastAck, length}
	}
	w.lastAck = now
}

func (w *writes) check(ctx context.Context, config *rest.Config) error {
	if len(w.acked) == 0 {
		return fmt.Errorf("no write of %s was acknowledged", w.resource)
	}
	api, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	list, err := api.Resource(corev1.SchemeGroupVersion.WithResource(w.resource)).Namespace(writersNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list %s: %w", w.resource, err)
	}
	missing := sets.New(w.acked...)
	for _, stored := range list.Items {
		missing.Delete(stored.UID)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%d of %d acknowledged writes of %s are lost", len(missing), len(w.acked), w.resource)
	}
	return nil
}

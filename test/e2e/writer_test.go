//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/test/e2e/internal/history"
)

const (
	guestNamespace = "default"

	writersPerKind = 3
	// pace is the time between two writes of one writer.
	pace = 300 * time.Millisecond
	// writeTimeout is below history.MaxGap, because raft drops proposals in silence during a transfer.
	writeTimeout = 1500 * time.Millisecond
	// maxWriting bounds each writer's time, and with pace its number of writes.
	maxWriting = 25 * time.Minute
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

func (k kind) list(ctx context.Context, api kubernetes.Interface) (list metav1.PartialObjectMetadataList, _ error) {
	client := api.CoreV1().RESTClient()
	if k.prefix == leases.prefix {
		client = api.CoordinationV1().RESTClient()
	}
	data, err := client.Get().Namespace(guestNamespace).Resource(k.prefix).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return list, err
	}
	err = json.Unmarshal(data, &list)
	return list, err
}

func (k kind) stored(ctx context.Context, api kubernetes.Interface) (sets.Set[string], error) {
	list, err := k.list(ctx, api)
	names := sets.New[string]()
	for _, item := range list.Items {
		names.Insert(item.Name)
	}
	return names, err
}

// writers create objects of one kind, and keep every answer.
type writers struct {
	kind
	// stem begins the name of each object.
	stem    string
	running sync.WaitGroup

	mu      sync.Mutex
	traffic history.Traffic
}

// startWriters writes until ctx ends. Each writer has a connection of its own, and they take turns.
func (p *hosted) startWriters(ctx context.Context, k kind, stem string, login *login) *writers {
	w := &writers{kind: k, stem: stem, traffic: history.Traffic{Kind: k.prefix}}
	for i := range writersPerKind {
		w.running.Go(func() {
			time.Sleep(pace * time.Duration(i) / writersPerKind)
			user := user{plane: p, login: login}
			defer user.hangUp()
			tick := time.NewTicker(pace)
			defer tick.Stop()
			for n, began := 0, time.Now(); ctx.Err() == nil; n++ {
				if time.Since(began) > maxWriting {
					w.update(func(t *history.Traffic) { t.Exhausted = true })
					return
				}
				write := w.attempt(p.ctx, &user, fmt.Sprintf("%s%d-%d", stem, i, n))
				w.update(func(t *history.Traffic) { t.Writes = append(t.Writes, write) })
				<-tick.C
			}
		})
	}
	return w
}

func (w *writers) update(change func(*history.Traffic)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.traffic)
}

func (w *writers) attempt(ctx context.Context, u *user, name string) history.Write {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	write := history.Write{Name: name, Sent: time.Now()}
	api, err := u.api()
	if err == nil {
		err = w.write(ctx, api, name)
	}
	write.Done, write.Failure = time.Now(), cause(err)
	return write
}

// served returns nil once a write that was sent after a given time has been acknowledged.
func (w *writers) served(since time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := "none was answered"
	for _, write := range slices.Backward(w.traffic.Writes) {
		if write.Sent.After(since) {
			if last = write.Failure; last == "" {
				return nil
			}
		}
	}
	return fmt.Errorf("no write of %s succeeds: %s", w.prefix, last)
}

// cause leaves out what differs between two failures of one sort.
func cause(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused"
	case apierrors.ReasonForError(err) != metav1.StatusReasonUnknown && !apierrors.IsInternalError(err):
		return string(apierrors.ReasonForError(err))
	}
	parts := strings.Split(err.Error(), ": ")
	return fmt.Sprintf("%q", parts[len(parts)-1])
}

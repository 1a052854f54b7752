package controller

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

const (
	// hurryFor covers the few passes and looks that it takes to apply an edit.
	hurryFor     = 10 * time.Second
	giveWayFor   = 2 * time.Second
	highPriority = 100
	// A crowd of new planes goes behind all other news, so that those begun are finished first.
	crowd, crowdPriority = 20, handler.LowPriority - 1
	newPlaneEvery        = 5 * time.Second
	// group is how many of a crowd begin together: several for each worker.
	group = 40
	// resync catches what no watch reports: an authority's age, for one.
	resync, resyncPriority = 10 * time.Minute, crowdPriority - 1
	// farOff is a deadline that a resync at the back of the queue will not miss.
	farOff = 2 * time.Hour
)

type requests = workqueue.TypedRateLimitingInterface[ctrl.Request]

// queue has one entry for each namespace, however much happens there. A plane that someone has
// just edited goes ahead of the fleet's routine, and of planes that keep failing.
type queue struct {
	started  atomic.Pointer[requests]
	arrivals *rate.Limiter

	mu      sync.Mutex
	hurried map[string]time.Time
	latest  time.Time
	// unbegun has the new planes that wait at crowdPriority, in the order of their arrival.
	unbegun []string
}

func newQueue() *queue {
	return &queue{hurried: map[string]time.Time{}, arrivals: rate.NewLimiter(rate.Every(newPlaneEvery), crowd)}
}

func request(namespace string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace}}
}

// start is a source that only keeps the controller's queue, which comes before any pass.
func (q *queue) start(_ context.Context, to requests) error {
	q.started.Store(&to)
	return nil
}

func (q *queue) wake(namespace string) { q.add(*q.started.Load(), namespace) }

func (q *queue) busy() bool { return (*q.started.Load()).Len() > crowd }

// requeue places a plane's next pass. An edit's high priority would otherwise stay with the plane.
func requeue(deadline time.Duration) ctrl.Result {
	next := ctrl.Result{Priority: new(0), RequeueAfter: min(deadline, wait.Jitter(failpoint.Period(resync), 0.2))}
	if deadline >= farOff {
		next.Priority = new(resyncPriority)
	}
	return next
}

func (q *queue) add(to requests, namespace string) {
	if ranked, ok := to.(priorityqueue.PriorityQueue[ctrl.Request]); ok && q.inHurry(namespace) {
		ranked.AddWithOpts(priorityqueue.AddOpts{Priority: new(highPriority)}, request(namespace))
		return
	}
	to.Add(request(namespace))
}

// begin is told of each pass. A plane that leaves a crowd brings a group along, so that each one's
// news gathers while the rest have their passes. Alone, it would get a pass for every change.
func (q *queue) begin(namespace string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.unbegun, namespace)
	if i < 0 {
		return
	}
	others := slices.Delete(q.unbegun, i, i+1)
	size := min(len(others), group-1)
	for _, other := range others[:size] {
		(*q.started.Load()).Add(request(other))
	}
	q.unbegun = others[size:]
}

func (q *queue) hurry(namespace string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	maps.DeleteFunc(q.hurried, func(_ string, since time.Time) bool { return time.Since(since) > hurryFor })
	q.latest = time.Now()
	q.hurried[namespace] = q.latest
}

func (q *queue) inHurry(namespace string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return time.Since(q.hurried[namespace]) < hurryFor
}

// unhindered reports whether a plane need not give way. A place in the queue is not enough for an
// edit when the other workers have all the processors, so for a moment those go one at a time.
func (q *queue) unhindered(namespace string) bool {
	q.mu.Lock()
	calm := time.Since(q.latest) > giveWayFor
	q.mu.Unlock()
	return calm || q.inHurry(namespace)
}

// byNamespace wakes the plane that an object belongs to, once it has told notice.
func (q *queue) byNamespace(notice func(client.Object)) handler.Funcs {
	changed := func(object client.Object, to requests) {
		notice(object)
		q.add(to, object.GetNamespace())
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, to requests) { changed(e.Object, to) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, to requests) { changed(e.ObjectNew, to) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, to requests) { changed(e.Object, to) },
	}
}

// byPlane is byNamespace for planes themselves.
func (q *queue) byPlane() handler.Funcs {
	h := q.byNamespace(func(client.Object) {})
	h.CreateFunc = func(_ context.Context, e event.CreateEvent, to requests) {
		isNew := e.Object.GetAnnotations()[kubestore.DataAnnotation] == ""
		if ranked, ok := to.(priorityqueue.PriorityQueue[ctrl.Request]); ok && isNew && !q.arrivals.Allow() {
			q.mu.Lock()
			q.unbegun = append(q.unbegun, e.Object.GetNamespace())
			q.mu.Unlock()
			ranked.AddWithOpts(priorityqueue.AddOpts{Priority: new(crowdPriority)}, request(e.Object.GetNamespace()))
			return
		}
		q.add(to, e.Object.GetNamespace())
	}
	h.UpdateFunc = func(_ context.Context, e event.UpdateEvent, to requests) {
		if edited(e.ObjectOld, e.ObjectNew) {
			q.hurry(e.ObjectNew.GetNamespace())
		}
		q.add(to, e.ObjectNew.GetNamespace())
	}
	return h
}

// edited reports a change to the spec, a request or a deletion. The operator's own mark on a new plane is none.
func edited(before, after client.Object) bool {
	marked := before.GetAnnotations()[kubestore.DataAnnotation] != after.GetAnnotations()[kubestore.DataAnnotation]
	return before.GetGeneration() != after.GetGeneration() || !marked && !maps.Equal(before.GetAnnotations(), after.GetAnnotations())
}

//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

const (
	// renewTime is how long after an outage a controller may yet be seen to have given up its Lease.
	renewTime = 30 * time.Second
	// logTimeout is for a node that is cut off.
	logTimeout = 10 * time.Second
)

// removal matches the last words of a member that its shard has removed.
var removal = regexp.MustCompile("permanently removed|server is stopping")

// containers follows those of the operator and of every plane. Steps that run side by side share what they ask for.
var containers = containerWatch{
	ended: sets.New[string](), read: map[string]*metav1.Time{},
	away: sets.New[string](), back: map[string]time.Time{}, damaged: sets.New[client.ObjectKey](),
}

type containerWatch struct {
	api  kubernetes.Interface
	pods cache.Indexer

	mu sync.Mutex
	// ended has the containers whose end is accounted for, and read says up to when each log was read. Both go by ID.
	ended sets.Set[string]
	read  map[string]*metav1.Time
	// away has the namespaces in which Leases cannot be renewed, and back says when that was last so.
	away sets.Set[string]
	back map[string]time.Time
	// found is not yet judged.
	found []deaths.Death
	// steps counts those that run, and the rest is what they have asked for.
	steps   int
	allowed []deaths.Allowance
	damaged sets.Set[client.ObjectKey]
}

func (w *containerWatch) start(ctx context.Context) error {
	w.api = kubernetes.NewForConfigOrDie(config)
	informer := informers.NewSharedInformerFactory(w.api, 0).Core().V1().Pods().Informer()
	w.pods = informer.GetIndexer()
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: w.see, UpdateFunc: func(_, pod any) { w.see(pod) }, DeleteFunc: w.see,
	})
	if err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		return errors.New("the cluster's pods cannot be listed")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.found = nil // they are of earlier runs
	return nil
}

// allow asks for ends, for the rest of the step. A process is a container's name, and a cause is as describeEnd has it.
func (w *containerWatch) allow(allowed ...deaths.Allowance) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.allowed = append(w.allowed, allowed...)
}

// damage lets a member's etcd crash and panic, for the rest of the step.
func (w *containerWatch) damage(pod client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.damaged.Insert(pod)
}

// guard forgets what earlier steps asked for, and checks this one when it ends.
func (w *containerWatch) guard(t *testing.T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.steps == 0 {
		w.allowed, w.damaged = nil, sets.New[client.ObjectKey]()
	}
	w.steps++
	t.Cleanup(func() {
		w.check(t)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.steps--
	})
}

// check fails the test for what has ended or panicked unasked since the last check.
func (w *containerWatch) check(t *testing.T) {
	t.Helper()
	if err := w.judge(); err != nil {
		t.Error(err)
	}
}

func (w *containerWatch) judge() error {
	var reading sync.WaitGroup
	for _, object := range w.pods.List() {
		pod := object.(*corev1.Pod)
		for _, c := range productContainers(pod) {
			if c.State.Running != nil {
				reading.Go(func() { w.readLog(pod, c.ContainerID, corev1.PodLogOptions{Container: c.Name}) })
			}
		}
	}
	reading.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	found := w.found
	w.found = nil
	return deaths.Judge(found, w.allowed...)
}

// productContainers leaves out those that the tests and the cluster run for themselves.
func productContainers(pod *corev1.Pod) []corev1.ContainerStatus {
	if !strings.HasPrefix(pod.Spec.PriorityClassName, "shardplane-") {
		return nil
	}
	all := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return slices.DeleteFunc(all, func(c corev1.ContainerStatus) bool { return c.Name == killer })
}

func (w *containerWatch) see(object any) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteOutage(pod.Namespace)
	for _, c := range productContainers(pod) {
		w.noteEnd(pod, c.Name, c.LastTerminationState.Terminated, true)
		w.noteEnd(pod, c.Name, c.State.Terminated, false)
		// The log goes with the pod.
		if pod.DeletionTimestamp != nil && c.State.Running != nil && !w.ended.Has(c.ContainerID) {
			w.ended.Insert(c.ContainerID)
			go w.readLog(pod, c.ContainerID, corev1.PodLogOptions{Container: c.Name, Follow: true})
		}
	}
}

func (w *containerWatch) noteEnd(pod *corev1.Pod, name string, end *corev1.ContainerStateTerminated, previous bool) {
	if end == nil || end.ContainerID == "" || w.ended.Has(end.ContainerID) {
		return
	}
	w.ended.Insert(end.ContainerID)
	outage := w.away.Has(pod.Namespace) || time.Since(w.back[pod.Namespace]) < renewTime
	d := deaths.Death{Process: name, Cause: describeEnd(pod, end), Damaged: w.isDamaged(pod, name)}
	d.Ordered = isOrdered(pod, name, end) || outage && deaths.LostLeases.Covers(d)
	w.found = append(w.found, d)
	go w.readLog(pod, end.ContainerID, corev1.PodLogOptions{Container: name, Previous: previous})
}

func (w *containerWatch) isDamaged(pod *corev1.Pod, container string) bool {
	return container == "etcd" && w.damaged.Has(client.ObjectKeyFromObject(pod))
}

func describeEnd(pod *corev1.Pod, end *corev1.ContainerStateTerminated) string {
	return fmt.Sprintf("in pod %s/%s on node %s: exit status %d (%s): %s",
		pod.Namespace, pod.Name, pod.Spec.NodeName, end.ExitCode, end.Reason, end.Message)
}

func isOrdered(pod *corev1.Pod, name string, end *corev1.ContainerStateTerminated) bool {
	switch {
	case pod.DeletionTimestamp != nil:
		return true
	case pod.Labels["shardplane.io/errand"] != "":
		return end.ExitCode <= 1 // the answer of a backup or a restore, which the plane's status passes on
	case name == "etcd":
		removed := end.ExitCode == 0 || removal.MatchString(end.Message)
		drained := end.ExitCode == 128+int32(syscall.SIGTERM)
		return removed || drained
	}
	isInit := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name })
	return isInit && end.ExitCode == 0
}

// noteOutage looks for a time without an apiserver, or without the quorum of a shard that controllers need.
// Whatever unasked death leads to one is reported for itself.
func (w *containerWatch) noteOutage(namespace string) {
	objects, _ := w.pods.ByIndex(cache.NamespaceIndex, namespace) // the informer has that index
	var apiServes bool
	majority := map[string]int{}
	for _, object := range objects {
		pod := object.(*corev1.Pod)
		app, isMember := pod.Labels["app"], pod.Spec.PriorityClassName == "shardplane-etcd"
		switch {
		case !isMember:
			apiServes = apiServes || strings.HasPrefix(app, "kube-apiserver") && isReady(*pod)
		case pod.Labels[shardLabel] == "events":
		case isReady(*pod):
			majority[app]++
		default:
			majority[app]--
		}
	}
	if w.away.Has(namespace) {
		w.away.Delete(namespace)
		w.back[namespace] = time.Now()
	}
	for _, margin := range majority {
		apiServes = apiServes && margin > 0
	}
	if !apiServes {
		w.away.Insert(namespace)
	}
}

// readLog looks for panics in what is new. A log that cannot be had is passed over: its pod or node has gone.
func (w *containerWatch) readLog(pod *corev1.Pod, id string, options corev1.PodLogOptions) {
	timeout, began := logTimeout, metav1.Now()
	if options.Follow {
		timeout = 2 * time.Minute
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	w.mu.Lock()
	options.SinceTime = w.read[id]
	damaged := w.isDamaged(pod, options.Container)
	w.mu.Unlock()

	log, err := w.api.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).DoRaw(ctx)
	if err != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read[id] = &began
	for _, d := range deaths.Panics(pod.Name+"/"+options.Container, log) {
		d.Damaged = damaged
		w.found = append(w.found, d)
	}
}

//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/test/e2e/internal/history"
)

const shardLabel = "shardplane.io/shard"

// witness follows the pods and the logs of a plane's members.
type witness struct {
	plane *hosted
	logs  kubernetes.Interface

	mu sync.Mutex
	// Both go by shard.
	pods      map[string][]history.PodState
	transfers map[string]sets.Set[uint64]
	// following holds the IDs of the containers whose logs are being read.
	following sets.Set[string]
	broken    error
	// remarks are the log lines that explain an election or a gap.
	remarks sets.Set[string]
}

var memberPods = client.HasLabels{shardLabel, appsv1.StatefulSetPodNameLabel}

// watchMembers follows them until ctx ends.
func (p *hosted) watchMembers(ctx context.Context, g Gomega) *witness {
	w := &witness{
		plane: p, logs: kubernetes.NewForConfigOrDie(config),
		pods: map[string][]history.PodState{}, transfers: map[string]sets.Set[uint64]{}, following: sets.New[string](), remarks: sets.New[string](),
	}
	var now corev1.PodList
	g.Expect(kube.List(ctx, &now, client.InNamespace(p.ns), memberPods)).To(Succeed())
	changes, err := kube.Watch(ctx, &now, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: now.ResourceVersion}}, client.InNamespace(p.ns), memberPods)
	g.Expect(err).NotTo(HaveOccurred())
	for i := range now.Items {
		w.see(ctx, &now.Items[i], isReady(now.Items[i]))
	}
	go func() {
		for event := range changes.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				w.see(ctx, pod, event.Type != watch.Deleted && isReady(*pod))
			}
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.broken = errors.New("the watch of the members' pods ended early")
	}()
	return w
}

func (w *witness) see(ctx context.Context, pod *corev1.Pod, up bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := pod.Labels[shardLabel]
	w.pods[name] = append(w.pods[name], history.PodState{Name: pod.Name, Up: up})
	id := runningEtcd(pod)
	if id == "" || w.following.Has(id) {
		return
	}
	w.following.Insert(id)
	// A log goes with its pod, so it is read as it is written.
	go func() {
		for ctx.Err() == nil {
			w.read(ctx, pod, true)
			var now corev1.Pod
			if kube.Get(ctx, client.ObjectKeyFromObject(pod), &now) != nil || runningEtcd(&now) != id {
				return
			}
			time.Sleep(time.Second)
		}
	}()
}

func runningEtcd(pod *corev1.Pod) (containerID string) {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == "etcd" && c.State.Running != nil {
			return c.ContainerID
		}
	}
	return ""
}

var remarkable = regexp.MustCompile(`"ts":"([^"]+)".*"msg":"([^"]*(?:became leader|lost leader|stepped down|new election|heartbeat|slow fdatasync|peer became)[^"]*)"`)

// explanation is in the order of time.
func (w *witness) explanation() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(sets.List(w.remarks), "\n")
}

// read ignores errors: a transfer that it misses counts as an election, and fails the test.
func (w *witness) read(ctx context.Context, pod *corev1.Pod, follow bool) {
	log, err := w.logs.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: "etcd", Follow: follow}).Stream(ctx)
	if err != nil {
		return
	}
	defer func() { _ = log.Close() }()
	lines, name := bufio.NewScanner(log), pod.Labels[shardLabel]
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		w.mu.Lock()
		if term, found := history.Transfer(lines.Text()); found {
			w.transfers[name] = w.transfers[name].Union(sets.New(term))
		}
		if match := remarkable.FindStringSubmatch(lines.Text()); match != nil {
			w.remarks.Insert(match[1] + " " + pod.Name + ": " + match[2])
		}
		w.mu.Unlock()
	}
}

// testimony is what has been seen of a shard, up to the present end of each log.
func (w *witness) testimony(g Gomega, name string) ([]history.PodState, sets.Set[uint64]) {
	p := w.plane
	for _, pod := range p.pods(g, p.shard(name).Names().Workload) {
		w.read(p.ctx, &pod, false)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	g.Expect(w.broken).NotTo(HaveOccurred())
	return slices.Clone(w.pods[name]), w.transfers[name]
}

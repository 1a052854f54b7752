package remote

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"k8s.io/component-helpers/resource"

	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/status"
)

// planesAtOnce bounds the port-forwards that Measure has open.
const planesAtOnce = 16

// Measure gives each plane of a fleet its Usage, and returns what it could not find out.
// No status holds a size, so it asks the members.
func Measure(ctx context.Context, config *rest.Config, namespace string, fleet status.Fleet) (lacks []error) {
	for i := range fleet {
		fleet[i].Usage = &status.Usage{}
	}
	cluster, err := Open(config, namespace, "")
	if err != nil {
		return []error{err}
	}
	var asking errgroup.Group
	var once sync.Once
	asking.SetLimit(planesAtOnce)
	for _, s := range fleet {
		if s.HealthyMembers == 0 {
			continue
		}
		asking.Go(func() error {
			if err := cluster.at(s.Namespace, s.Name).findFullest(ctx, s.Usage); err != nil {
				once.Do(func() {
					lacks = append(lacks, fmt.Errorf("some quotas are left out, such as that of %s: %w", s.Namespace, err))
				})
			}
			return nil
		})
	}
	requests, err := cluster.podRequests(ctx)
	_ = asking.Wait() // none fails
	if err != nil {
		return append(lacks, fmt.Errorf("the requests are left out: %w", err))
	}
	for _, s := range fleet {
		if s.Shards > 0 { // any pods there are another plane's
			s.Usage.Requests = requests[s.Namespace]
		}
	}
	return lacks
}

// at returns another plane of the same cluster.
func (p *Plane) at(namespace, name string) *Plane {
	other := *p
	other.key.Namespace, other.key.Name, other.store.Namespace = namespace, name, namespace
	return &other
}

func (p *Plane) findFullest(ctx context.Context, usage *status.Usage) error {
	view, err := p.requests().Status(ctx)
	if err != nil {
		return err
	}
	for _, s := range view.Shards {
		usage.NoteShard(s)
	}
	if usage.Fullest == "" && len(view.Shards) > 0 {
		return fmt.Errorf("no member has answered: %s", view.Shards[0].Problem)
	}
	return nil
}

// podRequests sums up those of Shardplane's pods, by namespace.
func (p *Plane) podRequests(ctx context.Context) (map[string]corev1.ResourceList, error) {
	sums := map[string]corev1.ResourceList{}
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return p.pods.Pods(p.key.Namespace).List(ctx, options)
	})
	running := metav1.ListOptions{
		LabelSelector: kubestore.ManagedByLabel + "=" + kubestore.ManagedBy,
		FieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
	}
	return sums, pods.EachListItem(ctx, running, func(object runtime.Object) error {
		pod := object.(*corev1.Pod)
		sums[pod.Namespace] = quota.Add(sums[pod.Namespace], resource.PodRequests(pod, resource.PodResourcesOptions{}))
		return nil
	})
}

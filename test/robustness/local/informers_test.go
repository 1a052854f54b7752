package local_test

import (
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/shardplane/shardplane/test/internal/tenant"
	"github.com/shardplane/shardplane/test/robustness/local"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

// informers are client-go's own, one for each kind.
type informers struct {
	api     kubernetes.Interface
	client  dynamic.Interface
	factory dynamicinformer.DynamicSharedInformerFactory

	mu      sync.Mutex
	deleted sets.Set[types.UID]
	// revived has the objects that came back after a deletion, which was therefore false.
	revived []string
}

func startInformers(t *testing.T, p local.Plane) *informers {
	g := NewWithT(t)
	target, err := p.Target()
	g.Expect(err).NotTo(HaveOccurred())
	in := &informers{api: kubernetes.NewForConfigOrDie(target.Config), client: dynamic.NewForConfigOrDie(target.Config), deleted: sets.New[types.UID]()}
	in.factory = dynamicinformer.NewFilteredDynamicSharedInformerFactory(in.client, 0, metav1.NamespaceDefault, nil)
	for _, kind := range local.Kinds {
		g.Expect(in.factory.ForResource(kind.Resource()).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { in.see(object, false) },
			DeleteFunc: func(object any) { in.see(object, true) },
		})).Error().NotTo(HaveOccurred())
	}
	in.factory.Start(t.Context().Done())
	t.Cleanup(in.factory.Shutdown)
	return in
}

func (in *informers) see(object any, deleted bool) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	u := object.(*unstructured.Unstructured)
	in.mu.Lock()
	defer in.mu.Unlock()
	if deleted {
		in.deleted.Insert(u.GetUID())
	} else if in.deleted.Has(u.GetUID()) {
		in.revived = append(in.revived, u.GetKind()+" "+u.GetName())
	}
}

// check waits until each informer holds what the store does, resourceVersions included.
func (in *informers) check(t *testing.T) {
	g := NewWithT(t)
	for _, kind := range local.Kinds {
		g.Eventually(func(g Gomega) {
			stored, err := in.client.Resource(kind.Resource()).Namespace(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
			g.Expect(err).NotTo(HaveOccurred())
			if len(stored.Items) == 0 && kind.Resource() == traffic.Events.Resource() {
				// The clients' have expired, so the next try compares this one.
				g.Expect(tenant.Events(t.Context(), in.api)).To(Succeed())
			}
			g.Expect(stored.Items).NotTo(BeEmpty())
			var held []unstructured.Unstructured
			for _, object := range in.factory.ForResource(kind.Resource()).Informer().GetStore().List() {
				held = append(held, *object.(*unstructured.Unstructured))
			}
			g.Expect(held).To(ConsistOf(stored.Items))
			for _, u := range held {
				in.see(&u, false)
			}
		}, 2*time.Minute, 200*time.Millisecond).Should(Succeed(), kind.String())
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	g.Expect(in.deleted).NotTo(BeEmpty(), "the clients do delete objects")
	g.Expect(in.revived).To(BeEmpty())
}

package local_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// families are PodTemplates that each own a ConfigMap. They are founded all the time.
type families struct {
	p    *plane
	api  typedv1.CoreV1Interface
	stop func()

	founded atomic.Int64
	// names is the founder's until stop.
	names []string
}

func (p *plane) startFamilies() *families {
	ctx, cancel := context.WithCancel(p.t.Context())
	var founding sync.WaitGroup
	f := &families{p: p, api: p.api().CoreV1(), stop: func() { cancel(); founding.Wait() }}
	p.t.Cleanup(f.stop)
	// A collector that has yet to start would harm nobody.
	p.Expect(f.found(ctx, "first")).To(Succeed())
	f.expectCollected("first")
	tries := 0
	founding.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			tries++
			if name := fmt.Sprint("family-", tries); f.found(ctx, name) == nil {
				f.names = append(f.names, name)
				f.founded.Add(1)
			}
		}, 40*time.Millisecond)
	})
	f.awaitMore()
	return f
}

func (f *families) found(ctx context.Context, name string) error {
	owner, err := f.api.PodTemplates(namespace).Create(ctx, podTemplate(name), metav1.CreateOptions{})
	if err == nil {
		dependent := configMap(name)
		dependent.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "PodTemplate", Name: name, UID: owner.UID}}
		_, err = f.api.ConfigMaps(namespace).Create(ctx, dependent, metav1.CreateOptions{})
	}
	return err
}

func (f *families) awaitMore() {
	f.p.Eventually(f.founded.Load).Should(BeNumerically(">", f.founded.Load()+10))
}

func (f *families) expectCollected(name string) {
	f.p.t.Helper()
	f.p.Expect(f.api.PodTemplates(namespace).Delete(f.p.ctx(), name, metav1.DeleteOptions{})).To(Succeed())
	f.p.Eventually(func() error {
		_, err := f.api.ConfigMaps(namespace).Get(f.p.ctx(), name, metav1.GetOptions{})
		return err
	}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

// check has the collector work up to the last family, and expects all others to be whole.
func (f *families) check() {
	f.p.t.Helper()
	f.awaitMore()
	f.stop()
	last := len(f.names) - 1
	f.expectCollected(f.names[last])
	for _, name := range f.names[:last] {
		f.p.Expect(f.api.ConfigMaps(namespace).Get(f.p.ctx(), name, metav1.GetOptions{})).Error().NotTo(HaveOccurred())
	}
	f.p.t.Logf("%d dependents outlived the move of their owners", last)
}

//go:build e2e

package e2e

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// followed are the kinds that the tests of backups write and look for.
var followed = []kind{configMaps, leases}

// ledger has the UIDs of objects, by KIND/NAME.
type ledger map[string]types.UID

func (p *hosted) ledger(g Gomega, api kubernetes.Interface) ledger {
	all := ledger{}
	for _, k := range followed {
		list, err := k.list(p.ctx, api)
		g.Expect(err).NotTo(HaveOccurred())
		for _, o := range list.Items {
			all[k.prefix+"/"+o.Name] = o.UID
		}
	}
	return all
}

// lackingIn names the objects that another ledger does not have, or has with another UID.
func (l ledger) lackingIn(other ledger) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(name string) bool { return other[name] == l[name] })
}

// acknowledged names the writes that had succeeded by a time, as a ledger does.
func acknowledged(all []*writers, by time.Time) (names []string) {
	for _, w := range all {
		w.mu.Lock()
		for _, write := range w.traffic.Writes {
			if write.Failure == "" && write.Done.Before(by) {
				names = append(names, w.prefix+"/"+write.Name)
			}
		}
		w.mu.Unlock()
	}
	return names
}

// listVersions are the resource versions of a list of each kind.
func (p *hosted) listVersions(g Gomega, api kubernetes.Interface) (versions []int64) {
	for _, k := range followed {
		list, err := k.list(p.ctx, api)
		g.Expect(err).NotTo(HaveOccurred())
		version, err := strconv.ParseInt(list.ResourceVersion, 10, 64)
		g.Expect(err).NotTo(HaveOccurred())
		versions = append(versions, version)
	}
	return versions
}

// mirror is a client's informers, by kind. Nothing tells them of a restore.
type mirror map[string]cache.SharedIndexInformer

func startMirror(ctx context.Context, api kubernetes.Interface) mirror {
	factory := informers.NewSharedInformerFactoryWithOptions(api, 0, informers.WithNamespace(guestNamespace))
	m := mirror{configMaps.prefix: factory.Core().V1().ConfigMaps().Informer(), leases.prefix: factory.Coordination().V1().Leases().Informer()}
	factory.Start(ctx.Done())
	return m
}

// expectCurrent waits until the informers have what the API lists, at the same resource versions.
func (m mirror) expectCurrent(g Gomega, p *hosted) {
	api := p.api(g)
	g.Eventually(func(g Gomega) {
		for _, k := range followed {
			list, err := k.list(p.ctx, api)
			g.Expect(err).NotTo(HaveOccurred())
			var stored, cached []string
			describe := func(o metav1.Object) string {
				return o.GetName() + " " + string(o.GetUID()) + " " + o.GetResourceVersion()
			}
			for i := range list.Items {
				stored = append(stored, describe(&list.Items[i]))
			}
			for _, o := range m[k.prefix].GetStore().List() {
				cached = append(cached, describe(o.(metav1.Object)))
			}
			slices.Sort(stored)
			slices.Sort(cached)
			g.Expect(cached).To(Equal(stored), k.prefix)
		}
	}).Should(Succeed())
}

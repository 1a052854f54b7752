package component

import (
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const rediscoverAfter = 30 * time.Second

// missedKinds remembers when kinds were found missing, because a RESTMapper remembers only hits.
type missedKinds struct {
	mu sync.Mutex
	at map[schema.GroupVersionKind]time.Time
}

func (m *missedKinds) add(gvk schema.GroupVersionKind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.at == nil {
		m.at = map[schema.GroupVersionKind]time.Time{}
	}
	m.at[gvk] = time.Now()
}

func (m *missedKinds) isRecent(gvk schema.GroupVersionKind) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.at[gvk]) < rediscoverAfter
}

// optionalKinds decides which objects are skipped for want of a CRD.
type optionalKinds struct {
	kinds  []schema.GroupVersionKind
	absent func(schema.GroupVersionKind) bool
	mapper meta.RESTMapper
	misses *missedKinds
}

func (o optionalKinds) has(gvk schema.GroupVersionKind) bool { return slices.Contains(o.kinds, gvk) }

func (o optionalKinds) isAbsent(gvk schema.GroupVersionKind) bool {
	switch {
	case o.absent != nil:
		return (o.has(gvk) || !isBuiltIn(gvk.Group)) && o.absent(gvk)
	case !o.has(gvk):
		return false
	case o.misses.isRecent(gvk):
		return true
	}
	// Any other failure comes back, and is reported, when the object is applied.
	_, err := o.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	return o.excuses(gvk, err)
}

// excuses reports whether err only shows that an optional kind is not served. A kind whose CRD was
// removed stays in the RESTMapper, and shows as NotFound.
func (o optionalKinds) excuses(gvk schema.GroupVersionKind, err error) bool {
	if !o.has(gvk) || !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return false
	}
	o.misses.add(gvk)
	return true
}

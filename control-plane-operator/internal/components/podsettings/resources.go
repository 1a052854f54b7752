package podsettings

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// maxQuantity is far above any machine, and keeps Kubernetes' sums of thousandths from overflow.
var maxQuantity = resource.MustParse("1Pi")

func checkResources(at place, r corev1.ResourceRequirements) {
	only(at, r, "requests", "limits")
	check := func(at place, list corev1.ResourceList) {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			at, q := at.key(string(name)), list[name]
			oneOf(at, name, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage)
			checkQuantity(at, &q, name != corev1.ResourceCPU)
		}
	}
	check(at.child("requests"), r.Requests)
	check(at.child("limits"), r.Limits)
	for _, name := range slices.Sorted(maps.Keys(r.Limits)) {
		request, limit := r.Requests[name], r.Limits[name]
		at.child("requests").key(string(name)).require(request.Cmp(limit) <= 0 || limit.Sign() < 0, "%s is above the limit of %s; lower it, or raise the limit", &request, &limit)
	}
}

// checkQuantity also refuses what an API server would round, as the operator would see that as drift.
func checkQuantity(at place, q *resource.Quantity, isBytes bool) {
	if q == nil {
		return
	}
	rounded := q.DeepCopy()
	switch {
	case q.Sign() < 0 || q.Cmp(maxQuantity) > 0:
		at.refuse("must be from 0 to %s, not %s", &maxQuantity, q)
	case isBytes && q.Sign() > 0 && q.CmpInt64(1<<20) < 0:
		at.refuse("%s is less than a megabyte; give a unit such as Mi or Gi", q)
	case !rounded.RoundUp(resource.Milli):
		at.refuse("%s is finer than Kubernetes counts; write %s", q, &rounded)
	}
}

// coverVolume keeps the memory limit of a main container that has one in the template. There it
// covers a volume in memory, whose files count against it.
func (c comparison) coverVolume(at place) {
	own := c.before.Containers[0]
	floor, limited := own.Resources.Limits[corev1.ResourceMemory]
	main := find(c.after.Containers, own.Name, containerName)
	if !limited || main == nil {
		return
	}
	r := &main.Resources
	limit, given := r.Limits[corev1.ResourceMemory]
	switch {
	case given && limit.Cmp(floor) >= 0:
		return
	case given && !c.RaiseLimit:
		at.child("containers").key(own.Name).child("resources.limits").key("memory").refuse(
			"%s does not cover the volume of a shard in memory, which counts against it; give such a shard %s or more, or no memory limit", &limit, &floor)
		return
	case r.Requests.Memory().Cmp(floor) > 0:
		floor = *r.Requests.Memory()
	}
	if r.Limits == nil {
		r.Limits = corev1.ResourceList{}
	}
	r.Limits[corev1.ResourceMemory] = floor
}

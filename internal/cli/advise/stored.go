package advise

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// This file is about the objects that are stored, which no shard makes fewer.

// notePiles names the kinds that are large by what they keep, and not by how often they are written.
func notePiles(d *draft) {
	for _, k := range d.byPressure() {
		if !isEphemeral(k.Name) && float64(k.Bytes) >= ordinary.quotaShare*etcdQuota {
			d.note(fmt.Sprintf("%s keeps %s in its objects. If they pile up, prune them, or bound them with a ResourceQuota for count/%s in each namespace.",
				k.Name, k.Size(), k.Name))
		}
	}
}

// describeMemory goes by the objects that each apiserver caches, which are all but Events.
func (d *draft) describeMemory() string {
	var cached float64
	for name, k := range d.kinds {
		if name != events {
			cached += float64(k.Bytes)
		}
	}
	const step = 128 << 20
	need := resource.NewQuantity(int64(math.Ceil((emptyServer+cacheFactor*cached)/step))*step, resource.BinarySI)
	text := fmt.Sprintf("Each apiserver needs about %s of memory, as it caches %s of objects.", need, size(cached))
	if requested := d.requestedMemory(); need.Cmp(requested) > 0 {
		text += fmt.Sprintf("\nIt requests %s; set spec.components.kubeAPIServer.resources.requests.memory to %s.", &requested, need)
	}
	return text
}

func (d *draft) requestedMemory() resource.Quantity {
	if own := d.spec.Components.KubeAPIServer; own != nil && own.Resources != nil {
		if set, found := own.Resources.Requests[corev1.ResourceMemory]; found {
			return set
		}
	}
	return *resource.NewQuantity(serverRequest, resource.BinarySI)
}

package record

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// Expendable reports whether a kind's owners make its objects again, or do without them.
func Expendable(kind string) bool { return IsEvents(kind) || kind == "leases.coordination.k8s.io" }

// IsEvents reports whether a kind is either of the two Event APIs.
func IsEvents(kind string) bool { return kind == "events" || kind == "events.events.k8s.io" }

// Optional reports whether kube-apiserver can start without a shard of these kinds, given a router.
func Optional(kinds []string) bool {
	needed := func(kind string) bool { return !IsEvents(kind) && !shard.IsCustom(shard.ParseKind(kind)) }
	return len(kinds) > 0 && !slices.ContainsFunc(kinds, needed)
}

// KindsInMemory lists those that a spec wants there.
func KindsInMemory(spec *v1alpha1.HostedControlPlaneSpec) []string {
	return fromSpec(spec).kindsInMemory()
}

func (r *Record) kindsInMemory() (kinds []string) {
	for _, s := range r.Shards {
		if s.Built().InMemory() {
			kinds = append(kinds, s.Kinds...)
		}
	}
	return kinds
}

// Unacknowledged lists where a spec puts durable kinds into memory without saying that they may be
// lost. Those that the plane's data had in memory before need no acknowledgement.
func Unacknowledged(spec *v1alpha1.HostedControlPlaneSpec, before []string) (errs field.ErrorList) {
	for i, entry := range entriesOf(spec.Etcd.Managed) {
		if entry.Storage == nil || entry.Storage.Type != v1alpha1.EmptyDir || entry.Storage.AllowDataLoss {
			continue
		}
		durable := slices.DeleteFunc(routed(entry.Resources), func(kind string) bool {
			return Expendable(kind) || slices.Contains(before, kind)
		})
		if len(durable) > 0 {
			path := field.NewPath("spec", "etcd", "managed", "shards").Index(i).Child("storage", "allowDataLoss")
			errs = append(errs, field.Required(path, fmt.Sprintf(
				"in memory, %s would be lost with the shard's members; set this to true, or use a PersistentVolume",
				strings.Join(durable, ", "))))
		}
	}
	return errs
}

// CheckNew lists why the record's plane may not be created. One that starts from a backup or a
// snapshot is checked by Misfits, once it is known what that had in memory.
func (r *Record) CheckNew(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	if r.AwaitingRestore() {
		return nil
	}
	return Unacknowledged(spec, nil)
}

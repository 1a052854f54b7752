package plane

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Quiesced reports whether no apiserver or controller is to run. A move that has begun ends first.
func (p *Plane) Quiesced() bool {
	return (p.Spec.Quiesced || p.Spec.Hibernated || p.Record.Hibernated) && p.Record.Move == nil
}

// checkHibernation refuses to stop the last copies of objects that nobody makes again.
func checkHibernation(spec *v1alpha1.HostedControlPlaneSpec) (errs field.ErrorList) {
	if !spec.Hibernated || spec.Etcd.Managed == nil {
		return nil
	}
	for i, entry := range spec.Etcd.Managed.Shards {
		kinds := durable(shard.Shard{Resources: entry.Resources}.Kinds())
		if s := entry.Storage; s != nil && s.Type == v1alpha1.EmptyDir && !s.AllowDataLoss && kinds != "" {
			errs = append(errs, field.Required(managedPath.Child("shards").Index(i).Child("storage", "allowDataLoss"),
				fmt.Sprintf("hibernation would lose %s, which the shard keeps in memory; set this to true, or first give it a PersistentVolume", kinds)))
		}
	}
	return errs
}

// checkStillInMemory does the same for the kinds that a spec wants elsewhere, and that have yet to get there.
func checkStillInMemory(spec *v1alpha1.HostedControlPlaneSpec, rec *record.Record) (errs field.ErrorList) {
	if !spec.Hibernated || spec.Etcd.Managed == nil || rec.Hibernated {
		return nil
	}
	desiredShards := shard.FromSpec(spec)
	for _, s := range rec.Shards {
		leaving := slices.DeleteFunc(slices.Clone(s.Kinds), func(kind string) bool {
			return slices.ContainsFunc(desiredShards, func(desired shard.Shard) bool { return desired.InMemory() && slices.Contains(desired.Kinds(), kind) })
		})
		if kinds := durable(leaving); s.Built().InMemory() && kinds != "" {
			errs = append(errs, field.Forbidden(field.NewPath("spec", "hibernated"),
				fmt.Sprintf("hibernation would lose %s, which shard %s still keeps in memory; set this once the change to the shards has ended", kinds, s.Name)))
		}
	}
	return errs
}

// durable lists those of the kinds whose objects nobody makes again.
func durable(kinds []string) string {
	return strings.Join(slices.DeleteFunc(kinds, record.Expendable), ", ")
}

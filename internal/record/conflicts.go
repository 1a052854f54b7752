package record

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// Conflicts lists where a spec asks for other than what was built. The CRD refuses such edits,
// but a spec that is new to existing data has no earlier version to be compared with.
func (r *Record) Conflicts(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	var errs field.ErrorList
	fixed := func(path *field.Path, built, wanted string) {
		if built != wanted {
			errs = append(errs, field.Forbidden(path, fmt.Sprintf("the plane's data has %s, which cannot change to %s; set it back", built, wanted)))
		}
	}
	want, path := wished(spec), field.NewPath("spec")
	if want.Version != "" {
		fixed(path.Child("version"), r.Version, want.Version)
	}
	if want.EtcdVersion != "" {
		fixed(path.Child("etcd", "managed", "version"), r.EtcdVersion, want.EtcdVersion)
	}
	fixed(path.Child("controllerAvailabilityPolicy"), policy(r.Replicas), policy(want.Replicas))
	fixed(path.Child("issuerURL"), r.Issuer, want.Issuer)
	fixed(path.Child("networking", "serviceNetwork"), strings.Join(r.ServiceCIDRs, ","), strings.Join(want.ServiceCIDRs, ","))
	fixed(path.Child("etcd", "keyPrefix"), r.KeyPrefix, want.KeyPrefix)
	fixed(path.Child("etcd"), r.shardNames(), want.shardNames())
	for _, s := range want.Shards {
		if built := r.Shard(s.Name); built != nil {
			fixed(path.Child("etcd"), built.describe(), s.describe())
		}
	}
	return errs
}

func policy(replicas int32) string {
	if replicas == shard.Replicas(v1alpha1.SingleReplica) {
		return string(v1alpha1.SingleReplica)
	}
	return string(v1alpha1.HighlyAvailable)
}

func (r *Record) shardNames() string {
	var names []string
	for _, s := range r.Shards {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	return fmt.Sprintf("shards %v", names)
}

// describe spells out all that is fixed about a shard, so that equal text means an equal layout.
func (s Shard) describe() string {
	var facts []string
	if len(s.Kinds) > 0 {
		facts = append(facts, fmt.Sprintf("kinds %v", s.Kinds))
	}
	if len(s.Endpoints) > 0 {
		facts = append(facts, fmt.Sprintf("unmanaged at %v", s.Endpoints))
	} else {
		facts = append(facts, fmt.Sprintf("replicas %d", s.Replicas),
			fmt.Sprintf("%s of %s", s.Storage.Type, resource.NewQuantity(s.Storage.Bytes, resource.BinarySI)))
	}
	if s.Storage.Class != nil {
		facts = append(facts, fmt.Sprintf("class %q", *s.Storage.Class))
	}
	return fmt.Sprintf("shard %s (%s)", s.Name, strings.Join(facts, ", "))
}

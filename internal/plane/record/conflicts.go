package record

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"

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
	want, path := fromSpec(spec), field.NewPath("spec")
	if r.Restores.First != "" {
		want.fillDefaultsFrom(r)
	}
	if problem := kubeUpgrade(r.Version, want.Version); problem != "" {
		errs = append(errs, field.Forbidden(path.Child("version"), problem))
	}
	if problem := etcdUpgrade(r.EtcdVersion, want.EtcdVersion); problem != "" {
		errs = append(errs, field.Forbidden(path.Child("etcd", "managed", "version"), problem))
	}
	if r.Issuer != want.Issuer && !accepts(spec, r.Issuer) {
		errs = append(errs, field.Forbidden(path.Child("issuerURL"),
			fmt.Sprintf("the plane's tokens name %s; set it back, or list that in acceptedIssuerURLs", r.Issuer)))
	}
	fixed(path.Child("networking", "serviceNetwork"), strings.Join(r.ServiceCIDRs, ","), strings.Join(want.ServiceCIDRs, ","))
	fixed(path.Child("etcd", "keyPrefix"), r.KeyPrefix, want.KeyPrefix)
	if r.Shard(shard.Default).Built().Managed() && spec.Etcd.Unmanaged == nil {
		return append(errs, Unacknowledged(spec, r.kindsInMemory())...)
	}
	fixed(path.Child("etcd"), r.shardNames(), want.shardNames())
	for _, s := range want.Shards {
		if built := r.Shard(s.Name); built != nil {
			fixed(path.Child("etcd"), built.describe(), s.describe())
		}
	}
	return errs
}

// etcdUpgrade says why data of one version cannot be run with another, if it cannot.
func etcdUpgrade(from, to string) string {
	have, haveErr := version.ParseSemantic(from)
	want, wantErr := version.ParseSemantic(to)
	switch {
	case haveErr != nil || wantErr != nil:
		return "" // one is empty
	case want.LessThan(have):
		return fmt.Sprintf("the plane has run etcd %s, and %s may not open its data; set it back", from, to)
	case want.Major() != have.Major() || want.Minor() > have.Minor()+1:
		return fmt.Sprintf("etcd cannot go from %s to %s in one step; go to v%d.%d first", from, to, have.Major(), have.Minor()+1)
	}
	return ""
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
		facts = append(facts, "managed")
	}
	return fmt.Sprintf("shard %s (%s)", s.Name, strings.Join(facts, ", "))
}

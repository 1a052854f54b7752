package shard

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// otherGroups are built in, and have no kind that can be routed.
var otherGroups = []string{
	"apiextensions.k8s.io", "apiregistration.k8s.io", "authentication.k8s.io", "authorization.k8s.io",
	"events.k8s.io", "internal.apiserver.k8s.io",
}

var builtInGroups = func() []string {
	groups := slices.Clone(otherGroups)
	for _, k := range kinds {
		groups = append(groups, k.APIGroup)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}()

// BuiltInGroups lists the API groups of Kubernetes itself, sorted.
func BuiltInGroups() []string { return slices.Clone(builtInGroups) }

// IsCustom reports whether r is of a group that a CustomResourceDefinition can have.
func IsCustom(r v1alpha1.ShardResource) bool {
	return strings.Contains(r.APIGroup, ".") && !slices.Contains(builtInGroups, r.APIGroup)
}

// ParseKind reads a kind as kubectl writes it, such as leases.coordination.k8s.io.
func ParseKind(kind string) v1alpha1.ShardResource {
	plural, group, _ := strings.Cut(kind, ".")
	return v1alpha1.ShardResource{APIGroup: group, Resource: plural}
}

// RoutesCustom reports whether a shard names a custom kind, which only the router can send there.
func RoutesCustom(shards []Shard) bool {
	return slices.ContainsFunc(shards, func(s Shard) bool { return slices.ContainsFunc(s.Resources, IsCustom) })
}

// trimmings are what people add to a built-in group's name, or leave out of it.
var trimmings = regexp.MustCompile(`(\.v\d+((alpha|beta)\d+)?|\.k8s(\.io)?|\.kubernetes\.io)+$`)

// meantGroup returns the built-in group that a custom one is most likely a slip for.
func meantGroup(r v1alpha1.ShardResource) (_ string, found bool) {
	// Kubernetes' own extensions have such groups. The second is that of the VerticalPodAutoscaler.
	if !IsCustom(r) || strings.HasSuffix(r.APIGroup, ".x-k8s.io") || r.APIGroup == "autoscaling.k8s.io" {
		return "", false
	}
	stem := trimmings.ReplaceAllString(r.APIGroup, "")
	for _, group := range builtInGroups {
		_, hasKind := LookupKind(v1alpha1.ShardResource{APIGroup: group, Resource: r.Resource})
		// Other projects' domains can be as near, such as kcp.io.
		near := (hasKind || strings.Contains(r.APIGroup, ".k8")) && levenshtein.ComputeDistance(group, r.APIGroup) <= 2
		if near || stem == cmp.Or(strings.TrimSuffix(group, ".k8s.io"), "core") {
			return group, true
		}
	}
	return "", false
}

// checkGroups refuses a misspelt built-in group, which would route nothing.
func checkGroups(spec *v1alpha1.HostedControlPlaneSpec) (errs field.ErrorList) {
	path := field.NewPath("spec", "etcd", "managed", "shards")
	if spec.Etcd.Unmanaged != nil {
		path = field.NewPath("spec", "etcd", "unmanaged", "shards")
	}
	for i, s := range FromSpec(spec)[1:] {
		for j, r := range s.Resources {
			if meant, found := meantGroup(r); found {
				errs = append(errs, field.Invalid(path.Index(i).Child("resources").Index(j).Child("apiGroup"), r.APIGroup,
					fmt.Sprintf("no kind has this group, so nothing would be routed; did you mean %q?", meant)))
			}
		}
	}
	return errs
}

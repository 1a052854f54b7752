package keyspace

import (
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Root is a key prefix as kube-apiserver spells it in keys.
func Root(prefix string) string { return strings.TrimSuffix("/"+strings.Trim(prefix, "/"), "/") + "/" }

// Definitions begins the key of each CustomResourceDefinition, which ends in its kind's name.
func Definitions(prefix string) string {
	return Root(prefix) + "apiextensions.k8s.io/customresourcedefinitions/"
}

// Of returns a built-in kind's keys.
func Of(kind shard.Kind, prefix string) []Range {
	ranges := stored(Root(prefix) + kind.Prefix)
	if kind.ShardResource == (v1alpha1.ShardResource{Resource: "services"}) {
		ranges = append(ranges, Folder(Root(prefix)+"ranges")) // the allocated ports follow Services
	}
	return ranges
}

// stored returns a kind's folder and its bare key, at which kube-apiserver reads the kind's revision.
// They are two ranges: custom resources of a group such as secrets.example.com sort between them.
func stored(name string) []Range { return []Range{Key(name), Folder(name)} }

// Kind is a kind, or what is left of a custom group, with its keys.
type Kind struct {
	Name string
	Keys Ranges
}

// Kinds divides all that any of the layouts could route. No two kinds share a key, and each layout
// has each of them in one place.
func Kinds(prefix string, layouts ...record.Layout) (all []Kind) {
	for _, kind := range shard.Kinds() {
		all = append(all, Kind{kind.String(), Union(Of(kind, prefix)...)})
	}
	var groups []string
	var named []Range
	for _, name := range record.CustomKinds(layouts...) {
		r := shard.ParseKind(name)
		if r.Resource == v1alpha1.AllResources {
			groups = append(groups, r.APIGroup)
			continue
		}
		keys := stored(Root(prefix) + r.APIGroup + "/" + r.Resource)
		all, named = append(all, Kind{name, keys}), append(named, keys...)
	}
	for _, group := range groups {
		all = append(all, Kind{record.WholeGroup(group), Ranges{Folder(Root(prefix) + group)}.Without(named)})
	}
	return all
}

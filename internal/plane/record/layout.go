package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// Layout is one assignment of kinds to generations of shards.
type Layout struct {
	Number int `json:"number"`
	// Places has the default shard first.
	Places []Place `json:"places"`
}

// Place is a shard's part in a layout. Its fields are as in a Shard.
type Place struct {
	Name       string                     `json:"name"`
	Generation int                        `json:"generation"`
	Kinds      []string                   `json:"kinds,omitempty"`
	Entry      *v1alpha1.ManagedEtcdShard `json:"entry,omitempty"`
}

// Is reports whether two places are one etcd cluster.
func (p Place) Is(other Place) bool { return p.Name == other.Name && p.Generation == other.Generation }

func (s Shard) place() Place {
	return Place{Name: s.Name, Generation: s.Generation, Kinds: s.Kinds, Entry: s.Entry}
}

// Of returns the place that holds a kind: the one that names it, else the one that has its whole group.
func (l Layout) Of(kind string) Place {
	for _, entry := range []string{kind, WholeGroup(shard.ParseKind(kind).APIGroup)} {
		if i := slices.IndexFunc(l.Places, func(p Place) bool { return slices.Contains(p.Kinds, entry) }); i >= 0 {
			return l.Places[i]
		}
	}
	return l.Places[0]
}

// WholeGroup is the entry in a shard's kinds for those of a custom group that no shard names.
func WholeGroup(group string) string { return v1alpha1.AllResources + "." + group }

// CustomKinds lists the entries for custom kinds and groups in any of the layouts, sorted.
func CustomKinds(layouts ...Layout) (kinds []string) {
	for _, l := range layouts {
		for _, p := range l.Places {
			kinds = append(kinds, p.Kinds...)
		}
	}
	kinds = slices.DeleteFunc(kinds, func(kind string) bool { return !shard.IsCustom(shard.ParseKind(kind)) })
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// Has reports whether an etcd cluster is part of the layout.
func (l Layout) Has(p Place) bool { return slices.ContainsFunc(l.Places, p.Is) }

func (l Layout) String() string {
	var shards []string
	for _, p := range l.Places[1:] {
		shards = append(shards, fmt.Sprintf("%s (%s)", p.Name, strings.Join(p.Kinds, ", ")))
	}
	return "the shards " + strings.Join(append(shards, shard.Default), ", ")
}

// Now returns the layout that serves.
func (r *Record) Now() Layout {
	l := Layout{Number: r.Layout}
	for _, s := range r.Shards {
		l.Places = append(l.Places, s.place())
	}
	return l
}

// Fits reports whether the spec has every kind in the shard in which the layout has it.
func (l Layout) Fits(spec *v1alpha1.HostedControlPlaneSpec) bool {
	entries := entriesOf(spec.Etcd.Managed)
	return spec.Etcd.Unmanaged != nil || len(entries) == len(l.Places)-1 &&
		!slices.ContainsFunc(l.Places[1:], func(p Place) bool { return !slices.ContainsFunc(entries, p.fits) })
}

func (p Place) fits(entry v1alpha1.ManagedEtcdShard) bool {
	return entry.Name == p.Name && slices.Equal(routed(entry.Resources), routed(p.resources()))
}

func (p Place) resources() (resources []v1alpha1.ShardResource) {
	for _, kind := range p.Kinds {
		resources = append(resources, shard.ParseKind(kind))
	}
	return resources
}

// routed leaves out events.k8s.io's Events, which only repeat the core ones.
func routed(resources []v1alpha1.ShardResource) []string {
	return shard.Shard{Resources: slices.DeleteFunc(slices.Clone(resources), func(r v1alpha1.ShardResource) bool {
		_, builtIn := shard.LookupKind(r)
		return !builtIn && !shard.IsCustom(r)
	})}.Kinds()
}

func entriesOf(managed *v1alpha1.ManagedEtcdSpec) []v1alpha1.ManagedEtcdShard {
	if managed == nil {
		return nil
	}
	return managed.Shards
}

// Remember keeps the spec's entry for each shard whose kinds it agrees with.
func (r *Record) Remember(spec *v1alpha1.HostedControlPlaneSpec) {
	entries := entriesOf(spec.Etcd.Managed)
	for i := range r.Shards {
		if j := slices.IndexFunc(entries, r.Shards[i].place().fits); j >= 0 {
			r.Shards[i].Entry = entries[j].DeepCopy()
		}
	}
}

// Served returns the spec with the shards that the layout has. One that the spec has dropped, or
// has given other kinds, stays as it was: what the spec says is not meant for the kinds that it holds.
func (r *Record) Served(spec *v1alpha1.HostedControlPlaneSpec) *v1alpha1.HostedControlPlaneSpec {
	if r.Now().Fits(spec) {
		return spec
	}
	served := spec.DeepCopy()
	managed := cmp.Or(served.Etcd.Managed, &v1alpha1.ManagedEtcdSpec{})
	managed.Shards = slices.DeleteFunc(managed.Shards, func(entry v1alpha1.ManagedEtcdShard) bool {
		return r.Shard(entry.Name) == nil || !r.Shard(entry.Name).place().fits(entry)
	})
	for _, s := range r.Shards[1:] {
		switch {
		case slices.ContainsFunc(managed.Shards, s.place().fits):
		case s.Entry != nil:
			managed.Shards = append(managed.Shards, *s.Entry)
		default:
			managed.Shards = append(managed.Shards, v1alpha1.ManagedEtcdShard{
				Name: s.Name, Resources: s.place().resources(), Replicas: s.Replicas,
				Storage: &v1alpha1.ShardStorage{Type: s.Storage.Type}, Quota: resource.NewQuantity(s.QuotaBytes, resource.BinarySI),
			})
		}
	}
	served.Etcd.Managed = managed
	return served
}

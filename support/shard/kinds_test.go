package shard_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

func TestKindsAreOrderedAndDistinct(t *testing.T) {
	g := NewWithT(t)
	kinds := shard.Kinds()
	g.Expect(slices.IsSortedFunc(kinds, func(a, b shard.Kind) int {
		return cmp.Or(cmp.Compare(a.APIGroup, b.APIGroup), cmp.Compare(a.Resource, b.Resource))
	})).To(BeTrue())
	for i, a := range kinds {
		for _, b := range slices.Concat(kinds[:i], kinds[i+1:]) {
			g.Expect(a.Resource).NotTo(Equal(b.Resource), "the CRD's rules and suggestions find a kind by its plural")
			g.Expect(strings.HasPrefix(a.Prefix+"/", b.Prefix+"/")).To(BeFalse(), "the keys of %s are among those of %s", a.Resource, b.Resource)
		}
	}
}

func TestRoutableAndServedBy(t *testing.T) {
	for _, tc := range []struct {
		group, resource string
		routable        bool
		servedBy        []int
	}{
		{"", "events", true, []int{33, 34, 35, 36, 37}},
		{"events.k8s.io", "events", false, []int{33, 34, 35, 36, 37}},
		{"admissionregistration.k8s.io", "mutatingadmissionpolicies", true, []int{36, 37}},
		{"", "leases", false, nil},
	} {
		t.Run(tc.group+"/"+tc.resource, func(t *testing.T) {
			g := NewWithT(t)
			r := v1alpha1.ShardResource{APIGroup: tc.group, Resource: tc.resource}
			_, routable := shard.LookupKind(r)
			g.Expect(routable).To(Equal(tc.routable))
			for minor := shard.OldestMinor - 1; minor <= shard.NewestMinor+1; minor++ {
				g.Expect(shard.ServedBy(r, minor)).To(Equal(slices.Contains(tc.servedBy, minor)), "1.%d", minor)
			}
		})
	}
}

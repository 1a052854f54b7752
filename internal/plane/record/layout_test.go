package record_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestANamedKindWinsOverItsGroup(t *testing.T) {
	g := NewWithT(t)
	layout := testshard.Plane(t, `etcd: {managed: {shards: [
		{name: group, replicas: 1, resources: [{apiGroup: a.io, resource: "*"}]},
		{name: named, replicas: 1, resources: [{apiGroup: a.io, resource: x}]}]}}`).Record.Now()
	for kind, home := range map[string]string{"x.a.io": "named", "y.a.io": "group", "x.sub.a.io": "default", "pods": "default"} {
		g.Expect(layout.Of(kind).Name).To(Equal(home), kind)
	}
}

func TestAMoveThatOnlyNamesAKindOfAGroupReachesTheSpec(t *testing.T) {
	rec := testshard.Plane(t, `etcd: {managed: {shards: [{name: s, replicas: 1, resources: [{apiGroup: a.io, resource: "*"}]}]}}`).Record
	edited := &testshard.Spec(t, `etcd: {managed: {shards: [{name: s, replicas: 1, resources: [{apiGroup: a.io, resource: "*"}, {apiGroup: a.io, resource: x}]}]}}`).Spec
	rec.BeginMove(edited, time.Now())
	NewWithT(t).Expect(rec.Move.Other.Fits(edited)).To(BeTrue())
}

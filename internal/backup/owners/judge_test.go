package owners

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

func TestEveryRoutableKindIsRecognised(t *testing.T) {
	guessed := sets.New[string]()
	for kind := range scheme.Scheme.AllKnownTypes() {
		guessed.Insert(resourceOf(kind.GroupKind()))
	}
	g := NewWithT(t)
	for _, kind := range shard.Kinds() {
		g.Expect(guessed.Has(kind.String())).To(BeTrue(), kind.String())
	}
	g.Expect(resourceOf(schema.GroupKind{Group: "events.k8s.io", Kind: "Event"})).To(Equal("events"))
}

func TestJudge(t *testing.T) {
	e := evidence{
		layout: record.Layout{Places: []record.Place{{Name: "default"}, {Name: "pods", Kinds: []string{"pods"}}}},
		after:  map[string]map[string]int64{"pods": {"default": 100}, "default": {"pods": 50}},
		ended:  map[types.UID]int64{"live": 0, "early": 100, "late": 101},
		unopened: map[types.NamespacedName]int64{
			{Namespace: "a", Name: "old"}: 100, {Namespace: "a", Name: "fresh"}: 101,
		},
		aggregated: sets.New("elsewhere.test"),
	}
	node, secret := schema.GroupKind{Kind: "Node"}, schema.GroupKind{Kind: "Secret"}
	for name, c := range map[string]struct {
		ref     reference
		written int64
		want    verdict
	}{
		"it exists":                         {ref: reference{kind: node, uid: "live"}, want: present},
		"deleted before":                    {ref: reference{kind: node, uid: "early"}, want: deleted},
		"deleted meanwhile":                 {ref: reference{kind: node, uid: "late"}, want: missing},
		"no trace":                          {ref: reference{kind: node, uid: "other"}, want: missing},
		"no trace in the dependent's own":   {ref: reference{kind: schema.GroupKind{Kind: "Pod"}, uid: "other"}, want: deleted},
		"another server's":                  {ref: reference{kind: schema.GroupKind{Group: "elsewhere.test"}}, want: present},
		"an unopened Secret":                {ref: reference{kind: secret, name: "old"}, written: 50, want: present},
		"one that was written meanwhile":    {ref: reference{kind: secret, name: "fresh"}, written: 50, want: missing},
		"one whose dependent was":           {ref: reference{kind: secret, name: "old"}, written: 51, want: missing},
		"another kind with a Secret's name": {ref: reference{kind: node, name: "old"}, want: missing},
	} {
		c.ref.shard, c.ref.namespace = "pods", "a"
		NewWithT(t).Expect(e.judge(c.ref, c.written)).To(Equal(c.want), name)
	}
}

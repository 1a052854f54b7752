package owners

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// reference is a dependent's claim to have an owner.
type reference struct {
	// shard and namespace are the dependent's.
	shard, namespace string
	kind             schema.GroupKind
	name             string
	uid              types.UID
}

func referenceTo(owner metav1.OwnerReference, shard, namespace string) reference {
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	return reference{shard: shard, namespace: namespace, kind: kind, name: owner.Name, uid: owner.UID}
}

// resourceOf names a kind as a layout does. The guess is right for every built-in kind.
func resourceOf(kind schema.GroupKind) string {
	plural, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	name := strings.TrimSuffix(plural.Resource+"."+plural.Group, ".")
	if record.IsEvents(name) {
		return "events"
	}
	return name
}

// verdict is what a backup tells of an owner.
type verdict int

const (
	// present is an owner that keeps its dependents.
	present verdict = iota
	// deleted is one that was deleted before its dependent was read, so the plane would have collected that too.
	deleted
	// missing is one that the backup lacks, though its dependent may never have been without an owner.
	missing
)

// evidence is what the shards' histories say of the owners that are named. Its methods are pure.
type evidence struct {
	layout record.Layout
	// after has each shard's Shard.After.
	after map[string]map[string]int64
	// ended has each owner that was found, with the revision from which the collector takes it for
	// deleted, or zero.
	ended map[types.UID]int64
	// unopened has the Secrets that no key opens, with the revision of each one's last write.
	unopened map[types.NamespacedName]int64
	// aggregated are the API groups that another server stores.
	aggregated sets.Set[string]
	// defined names each custom kind as a layout does.
	defined map[schema.GroupKind]string
}

func (e *evidence) shardOf(kind schema.GroupKind) string {
	return e.layout.Of(cmp.Or(e.defined[kind], resourceOf(kind))).Name
}

// judge takes the revision at which the dependent was last written.
func (e *evidence) judge(ref reference, written int64) verdict {
	home := e.shardOf(ref.kind)
	ended, found := e.ended[ref.uid]
	secretWritten, unopened := e.unopened[types.NamespacedName{Namespace: ref.namespace, Name: ref.name}]
	switch {
	case found && ended == 0, e.aggregated.Has(ref.kind.Group):
		return present
	case unopened && ref.kind == schema.GroupKind{Kind: "Secret"}:
		// Its UID is unknown. The name will do, unless either was written between the two snapshots.
		if home == ref.shard || written <= e.after[home][ref.shard] && secretWritten <= e.after[ref.shard][home] {
			return present
		}
	case home == ref.shard, found && ended <= e.after[ref.shard][home]:
		return deleted
	}
	return missing
}

// surviving returns the owners that a dependent keeps, and those that it loses. It loses none unless one
// is missing. It then loses the deleted ones too, or the collector would take it for their sake.
func (e *evidence) surviving(dependent metav1.ObjectMeta, shard string, written int64) (kept, lost []metav1.OwnerReference) {
	anyMissing := false
	for _, owner := range dependent.OwnerReferences {
		v := e.judge(referenceTo(owner, shard, dependent.Namespace), written)
		anyMissing = anyMissing || v == missing
		if v == present {
			kept = append(kept, owner)
		} else {
			lost = append(lost, owner)
		}
	}
	if !anyMissing {
		return dependent.OwnerReferences, nil
	}
	return kept, lost
}

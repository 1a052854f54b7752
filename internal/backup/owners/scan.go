package owners

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// references are those of the dependents that have an owner in another shard, each with the latest
// revision at which such a dependent was written.
type references map[reference]int64

// findDefinitions learns the plural of each custom kind, which an owner reference does not give.
func (r *repair) findDefinitions(ctx context.Context, s Shard) error {
	folder := []byte(keyspace.Definitions(r.root))
	return dbfile.View(s.Database, func(tx *bbolt.Tx) error {
		return dbfile.Live(ctx, tx, func(key []byte) bool { return bytes.HasPrefix(key, folder) }, func(e dbfile.Entry) error {
			var crd struct {
				Spec struct {
					Group string `json:"group"`
					Names struct {
						Kind string `json:"kind"`
					} `json:"names"`
				} `json:"spec"`
			}
			if decodeJSON(e.Value, &crd) == nil {
				r.defined[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = string(e.Key[len(folder):])
			}
			return nil
		})
	})
}

// findReferences adds those of a shard. It also notes the Secrets that cannot be opened, and the aggregated APIs.
func (r *repair) findReferences(ctx context.Context, s Shard, into references) error {
	secrets, apiServices := []byte(r.root+"secrets/"), []byte(r.root+"apiregistration.k8s.io/apiservices/")
	ours := func(key []byte) bool { return bytes.HasPrefix(key, []byte(r.root)) }
	return dbfile.View(s.Database, func(tx *bbolt.Tx) error {
		return dbfile.Live(ctx, tx, ours, func(e dbfile.Entry) error {
			value, _, opened := r.cipher.Open(ctx, e.Key, e.Value)
			if path, isSecret := bytes.CutPrefix(e.Key, secrets); isSecret && !opened {
				namespace, name, _ := strings.Cut(string(path), "/")
				r.unopened[types.NamespacedName{Namespace: namespace, Name: name}] = e.Revision()
			}
			if bytes.HasPrefix(e.Key, apiServices) {
				r.noteAPIService(value)
			}
			dependent, is := dependentIn(value)
			elsewhere := func(owner metav1.OwnerReference) bool {
				return r.shardOf(referenceTo(owner, s.Name, "").kind) != s.Name
			}
			if is && slices.ContainsFunc(dependent.OwnerReferences, elsewhere) {
				for _, owner := range dependent.OwnerReferences {
					into[referenceTo(owner, s.Name, dependent.Namespace)] = e.Revision() // the oldest come first
				}
			}
			return nil
		})
	})
}

// dependentIn returns the metadata of an object that may have owners. What cannot be decoded, the
// collector never sees either.
func dependentIn(value []byte) (_ metav1.ObjectMeta, ok bool) {
	if !mayHaveOwners(value) {
		return metav1.ObjectMeta{}, false
	}
	meta, err := metadataOf(value)
	return meta, err == nil
}

func (r *repair) noteAPIService(value []byte) {
	var api struct {
		Spec struct {
			Group   string    `json:"group"`
			Service *struct{} `json:"service"`
		} `json:"spec"`
	}
	if decodeJSON(value, &api) == nil && api.Spec.Service != nil {
		r.aggregated.Insert(api.Spec.Group)
	}
}

// findOwners follows, through a shard's history, the owners that belong there. It decodes only the
// objects that have one of their names.
func (r *repair) findOwners(ctx context.Context, s Shard, refs references) error {
	names, uids := sets.New[string](), sets.New[types.UID]()
	for ref := range refs {
		if r.shardOf(ref.kind) == s.Name {
			names.Insert(ref.name)
			uids.Insert(ref.uid)
		}
	}
	if len(names) == 0 {
		return nil
	}
	named := func(key []byte) bool {
		return bytes.HasPrefix(key, []byte(r.root)) && names.Has(string(key[bytes.LastIndexByte(key, '/')+1:]))
	}
	holders := map[string]types.UID{}
	end := func(uid types.UID, e dbfile.Entry) {
		if r.ended[uid] == 0 {
			r.ended[uid] = e.Revision()
		}
	}
	return dbfile.View(s.Database, func(tx *bbolt.Tx) error {
		return dbfile.History(ctx, tx, named, func(e dbfile.Entry) {
			if e.Deleted() {
				if uid, held := holders[string(e.Key)]; held {
					end(uid, e)
				}
				return
			}
			value, _, _ := r.cipher.Open(ctx, e.Key, e.Value)
			owner, err := metadataOf(value)
			if err != nil || !uids.Has(owner.UID) {
				return
			}
			holders[string(e.Key)] = owner.UID
			if owner.DeletionTimestamp != nil && slices.Contains(owner.Finalizers, metav1.FinalizerDeleteDependents) {
				end(owner.UID, e)
			} else {
				r.ended[owner.UID] = 0
			}
		})
	})
}

// Package owners keeps the garbage collector from deleting restored objects whose owners a backup lacks.
//
// A backup's shards are of different instants, and some are left out. So an object can name an owner
// that was made after its own shard was read, or that was deleted after the object had found another.
// Repair removes such references in the shards' files, before any controller can see them.
package owners

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// revisionLeap parts a repaired object's resourceVersion from those that the backup's plane went on to
// give out, and keeps it below the one at which the restored shard begins.
const revisionLeap = 100_000_000

// Shard is one of a backup's.
type Shard struct {
	record.Place
	// Database is empty for one that was left out. It must have passed dbfile.Check.
	Database string
	// After has, by name, revisions that other shards had reached before this one was read.
	After map[string]int64
}

type repair struct {
	evidence
	root   string
	cipher encryption.Cipher
	report Report
}

// Repair changes the databases of the shards, of which the default one comes first. The same input
// gives the same keys and values. Its memory grows with the keys, and not with their values.
func Repair(ctx context.Context, shards []Shard, keyPrefix string, cipher encryption.Cipher) (Report, error) {
	r := repair{root: keyspace.Root(keyPrefix), cipher: cipher, evidence: evidence{
		after:      map[string]map[string]int64{},
		ended:      map[types.UID]int64{},
		unopened:   map[types.NamespacedName]int64{},
		aggregated: sets.New[string](),
		defined:    map[schema.GroupKind]string{},
	}}
	for _, s := range shards {
		r.layout.Places, r.after[s.Name] = append(r.layout.Places, s.Place), s.After
	}
	shards = slices.DeleteFunc(slices.Clone(shards), func(s Shard) bool { return s.Database == "" })
	if len(record.CustomKinds(r.layout)) > 0 {
		if err := r.findDefinitions(ctx, shards[0]); err != nil {
			return Report{}, fmt.Errorf("read the CustomResourceDefinitions: %w", err)
		}
	}
	refs := references{}
	for _, pass := range []func(context.Context, Shard, references) error{r.findReferences, r.findOwners, r.mend} {
		for _, s := range shards {
			if err := pass(ctx, s, refs); err != nil {
				return Report{}, fmt.Errorf("check the owner references in shard %s: %w", s.Name, err)
			}
		}
	}
	r.report.Unopened = len(r.unopened)
	return r.report, nil
}

// mend rewrites the objects of a shard that have a missing owner.
func (r *repair) mend(ctx context.Context, s Shard, refs references) error {
	damaged := func(ref reference) bool { return ref.shard == s.Name && r.judge(ref, refs[ref]) == missing }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(refs)), damaged) {
		return nil
	}
	var revision int64
	if err := dbfile.View(s.Database, func(tx *bbolt.Tx) error {
		revision = dbfile.Revision(tx) + revisionLeap
		return nil
	}); err != nil {
		return err
	}
	losesOwners := func(e dbfile.Entry) bool {
		value, _, _ := r.cipher.Open(ctx, e.Key, e.Value)
		dependent, is := dependentIn(value)
		if !is || !strings.HasPrefix(string(e.Key), r.root) {
			return false
		}
		_, lost := r.surviving(dependent, s.Name, e.Revision())
		return len(lost) > 0
	}
	return dbfile.Revise(ctx, s.Database, revision, losesOwners, func(e dbfile.Entry) ([]byte, error) {
		value, err := r.disown(ctx, s, e)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", e.Key, err)
		}
		return value, nil
	})
}

// disown returns a dependent without the owners that it loses.
func (r *repair) disown(ctx context.Context, s Shard, e dbfile.Entry) ([]byte, error) {
	value, seal, _ := r.cipher.Open(ctx, e.Key, e.Value)
	dependent, _ := dependentIn(value)
	kept, lost := r.surviving(dependent, s.Name, e.Revision())
	var names []string
	for _, owner := range lost {
		names = append(names, owner.Kind+"/"+owner.Name)
	}
	former := strings.Join(names, ",")
	dependent.OwnerReferences = kept
	metav1.SetMetaDataAnnotation(&dependent, v1alpha1.RemovedOwnersAnnotation, former)
	if validation.ValidateAnnotationsSize(dependent.Annotations) != nil {
		delete(dependent.Annotations, v1alpha1.RemovedOwnersAnnotation) // every update would be refused
	}
	value, kind, err := withMetadata(value, dependent)
	if err != nil {
		return nil, err
	}
	r.report.add(kind, dependent, former)
	return seal(value)
}

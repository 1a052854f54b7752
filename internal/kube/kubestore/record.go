package kubestore

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// Record is a plane's record, and the version of the ConfigMap that it was read from.
type Record struct {
	*record.Record
	// Object is the ConfigMap as last read or saved.
	Object *corev1.ConfigMap
}

// RecordObject returns a ConfigMap that holds rec.
func RecordObject(namespace string, rec *record.Record) (*corev1.ConfigMap, error) {
	data, err := rec.Encode()
	return &corev1.ConfigMap{
		TypeMeta: typeMeta("ConfigMap"),
		ObjectMeta: metav1.ObjectMeta{
			Name:      record.ConfigMapName,
			Namespace: namespace,
			Labels:    map[string]string{ManagedByLabel: ManagedBy, partLabel: "record"},
		},
		Data: map[string]string{record.ConfigMapKey: string(data)},
	}, err
}

// Restored reports whether the record has come back from a backup, and has not been adopted since.
func (r *Record) Restored() bool { return r.Object != nil && r.RestoredInto(string(r.Object.UID)) }

// LoadRecord reads the record live, because decisions that cannot be undone rest on it. It
// returns nil when there is none.
func (s Store) LoadRecord(ctx context.Context) (*Record, error) {
	return s.load(ctx, record.ConfigMapName)
}

// LoadRecordCopy returns the copy, if there is one, as a record that has yet to be saved.
func (s Store) LoadRecordCopy(ctx context.Context) (*Record, error) {
	rec, err := s.load(ctx, RecordCopyName)
	if rec != nil {
		rec.Object, rec.Home = nil, ""
	}
	return rec, err
}

func (s Store) load(ctx context.Context, name string) (*Record, error) {
	var object corev1.ConfigMap
	if err := s.Live.Get(ctx, s.key(name), &object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	rec, err := record.Decode([]byte(object.Data[record.ConfigMapKey]))
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %w", name, err)
	}
	return &Record{Record: rec, Object: &object}, nil
}

// EachRecord visits the record of every namespace, but for those that cannot be read.
func EachRecord(ctx context.Context, from client.Reader, visit func(namespace string, rec *record.Record)) error {
	var list corev1.ConfigMapList
	if err := from.List(ctx, &list, client.MatchingLabels{ManagedByLabel: ManagedBy, partLabel: "record"}); err != nil {
		return err
	}
	for _, object := range list.Items {
		if rec, err := record.Decode([]byte(object.Data[record.ConfigMapKey])); err == nil {
			visit(object.Namespace, rec)
		}
	}
	return nil
}

// SaveRecord writes rec if it is new or has changed, and then its copy. It fails when someone else wrote first.
func (s Store) SaveRecord(ctx context.Context, rec *Record) error {
	if rec.Object == nil {
		if err := s.save(ctx, rec); err != nil {
			return err
		}
	}
	if rec.Home == "" {
		rec.Home = string(rec.Object.UID)
	}
	if err := s.save(ctx, rec); err != nil {
		return err
	}
	return s.saveCopy(ctx, rec.Object.Data)
}

func (s Store) save(ctx context.Context, rec *Record) error {
	want, err := RecordObject(s.Namespace, rec.Record)
	switch {
	case err != nil:
	case rec.Object == nil:
		err = s.Client.Create(ctx, want)
	case rec.Object.Data[record.ConfigMapKey] == want.Data[record.ConfigMapKey]:
		return nil
	default:
		want.ObjectMeta = *rec.Object.ObjectMeta.DeepCopy()
		err = s.Client.Update(ctx, want)
	}
	if err != nil {
		return fmt.Errorf("save ConfigMap %s: %w", record.ConfigMapName, err)
	}
	rec.Object = want
	return nil
}

// RecordCopyName is the ConfigMap from which a deleted record is put back. Nothing else reads it.
const RecordCopyName = record.ConfigMapName + "-copy"

// RecordCopy returns that ConfigMap, with no data.
func RecordCopy(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{TypeMeta: typeMeta("ConfigMap"), ObjectMeta: metav1.ObjectMeta{
		Name: RecordCopyName, Namespace: namespace, Labels: map[string]string{ManagedByLabel: ManagedBy, partLabel: "record-copy"},
	}}
}

func (s Store) saveCopy(ctx context.Context, data map[string]string) error {
	var have corev1.ConfigMap
	err := s.Client.Get(ctx, s.key(RecordCopyName), &have)
	if err == nil && maps.Equal(have.Data, data) {
		return nil
	}
	want := RecordCopy(s.Namespace)
	if want.Data = data; apierrors.IsNotFound(err) {
		err = s.Client.Create(ctx, want)
		if err == nil {
			return nil
		}
	}
	if err == nil || apierrors.IsAlreadyExists(err) { // the cache may lag
		err = s.Client.Update(ctx, want)
	}
	if err != nil {
		return fmt.Errorf("save ConfigMap %s: %w", RecordCopyName, err)
	}
	return nil
}

// DataAnnotation gives a plane the ID of its record. A backup keeps it, so a plane that comes back
// before its data does not start empty.
const DataAnnotation = "shardplane.io/data"

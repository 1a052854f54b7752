package kubestore

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/record"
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

// LoadRecord reads the record live, because decisions that cannot be undone rest on it. It
// returns nil when there is none.
func (s Store) LoadRecord(ctx context.Context) (*Record, error) {
	var object corev1.ConfigMap
	if err := s.Live.Get(ctx, s.key(record.ConfigMapName), &object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	rec, err := record.Decode([]byte(object.Data[record.ConfigMapKey]))
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %w", record.ConfigMapName, err)
	}
	return &Record{Record: rec, Object: &object}, nil
}

// SaveRecord writes rec if it is new or has changed. It fails when someone else wrote first.
func (s Store) SaveRecord(ctx context.Context, rec *Record) error {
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

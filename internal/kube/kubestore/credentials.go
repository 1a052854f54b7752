// Package kubestore keeps a plane's record and credentials in its namespace.
//
// Nothing here has an owner reference: the record, the keys and the volumes outlive a plane
// together, unless its spec says to delete them.
package kubestore

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/credentials"
)

// ManagedByLabel is ManagedBy on all that Shardplane makes. The operator watches nothing else.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ManagedBy      = "shardplane"
)

const partLabel = "shardplane.io/component"

// CredentialLabels select the Secrets and ConfigMaps that hold credentials.
func CredentialLabels() client.MatchingLabels {
	return client.MatchingLabels{ManagedByLabel: ManagedBy, partLabel: "credentials"}
}

// Store is one plane's namespace.
type Store struct {
	Namespace string
	// Client may read from a cache that lags and sees only our label. Live reads from the API.
	Client client.Client
	Live   client.Reader
	// Uncached makes every read live.
	Uncached bool
}

// Object returns the Secret or ConfigMap that holds an item.
func Object(namespace string, item credentials.Item, files credentials.Files) client.Object {
	meta := metav1.ObjectMeta{Name: item.Name, Namespace: namespace, Labels: CredentialLabels()}
	var object client.Object = &corev1.Secret{TypeMeta: typeMeta("Secret"), ObjectMeta: meta}
	if item.Public {
		object = &corev1.ConfigMap{TypeMeta: typeMeta("ConfigMap"), ObjectMeta: meta}
	}
	setFiles(object, files)
	return object
}

func typeMeta(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

// Get returns an item's files, or nil when it does not exist.
func (s Store) Get(ctx context.Context, item credentials.Item) (credentials.Files, error) {
	object, err := s.get(ctx, item)
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return filesOf(object), nil
}

// Create stores a new item.
func (s Store) Create(ctx context.Context, item credentials.Item, files credentials.Files) error {
	return s.Client.Create(ctx, Object(s.Namespace, item, files))
}

// Update replaces an item's files.
func (s Store) Update(ctx context.Context, item credentials.Item, files credentials.Files) error {
	object, err := s.get(ctx, item)
	if err != nil {
		return err
	}
	setFiles(object, files)
	return s.Client.Update(ctx, object)
}

// Delete removes an item, if it exists.
func (s Store) Delete(ctx context.Context, item credentials.Item) error {
	object, err := s.get(ctx, item)
	if err == nil {
		err = s.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
	}
	return client.IgnoreNotFound(err)
}

// Foreign returns the files of a Secret that the user made, or nil when it does not exist.
func (s Store) Foreign(ctx context.Context, item credentials.Item) (credentials.Files, error) {
	var secret corev1.Secret
	if err := s.Live.Get(ctx, s.key(item.Name), &secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return filesOf(&secret), nil
}

// Supplied returns the files of a Secret that the user made, or says which it lacks.
func (s Store) Supplied(ctx context.Context, item credentials.Item) (credentials.Files, error) {
	var secret corev1.Secret
	if err := s.Live.Get(ctx, s.key(item.Name), &secret); err != nil {
		return nil, err
	}
	for _, file := range item.Files {
		if len(secret.Data[file]) == 0 {
			return nil, &IncompleteError{Item: item, File: file}
		}
	}
	return secret.Data, nil
}

// IncompleteError reports a key that a user's Secret lacks.
type IncompleteError struct {
	Item credentials.Item
	File string
}

func (e *IncompleteError) Error() string {
	return fmt.Sprintf("Secret %s has no key %s", e.Item.Name, e.File)
}

func (s Store) get(ctx context.Context, item credentials.Item) (client.Object, error) {
	var object client.Object = &corev1.Secret{}
	if item.Public {
		object = &corev1.ConfigMap{}
	}
	var err error
	if !s.Uncached {
		err = s.Client.Get(ctx, s.key(item.Name), object)
	}
	if s.Uncached || apierrors.IsNotFound(err) {
		err = s.Live.Get(ctx, s.key(item.Name), object)
	}
	if err == nil && object.GetLabels()[ManagedByLabel] != ManagedBy {
		return nil, fmt.Errorf("it exists without the label %s=%s, so it is left alone; remove it, or label it if it is this plane's", ManagedByLabel, ManagedBy)
	}
	return object, err
}

func (s Store) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace, Name: name}
}

func filesOf(object client.Object) credentials.Files {
	files := credentials.Files{}
	switch o := object.(type) {
	case *corev1.Secret:
		for name, data := range o.Data {
			files[name] = data
		}
	case *corev1.ConfigMap:
		for name, text := range o.Data {
			files[name] = []byte(text)
		}
	}
	return files
}

func setFiles(object client.Object, files credentials.Files) {
	switch o := object.(type) {
	case *corev1.Secret:
		o.Data = files
	case *corev1.ConfigMap:
		o.Data = map[string]string{}
		for name, data := range files {
			o.Data[name] = string(data)
		}
	}
}

// PullSecretName is a plane's copy of the fleet's pull secret.
const PullSecretName = "shardplane-pull-secret"

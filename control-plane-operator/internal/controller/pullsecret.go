package controller

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

const pullSecretPoll = 30 * time.Second

// pullSecret is the fleet's. Without our label no watch reports on it, so it is read again now and then.
type pullSecret struct {
	mu     sync.Mutex
	secret corev1.Secret
	read   time.Time
}

func (s *pullSecret) get(ctx context.Context, from client.Reader, key client.ObjectKey) (corev1.Secret, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.read) > pullSecretPoll {
		var fresh corev1.Secret
		if err := from.Get(ctx, key, &fresh); err != nil {
			return fresh, fmt.Errorf("the operator's --image-pull-secret, in namespace %s: %w", key.Namespace, err)
		}
		s.secret, s.read = fresh, time.Now()
	}
	return s.secret, nil
}

// copyPullSecret keeps the fleet's pull secret in the plane's namespace, as a pod can name no other.
func (p *pass) copyPullSecret(ctx context.Context) error {
	if p.env.Fleet.PullSecret == "" || p.Facts.PausedUntil != "" {
		return nil
	}
	source, err := p.pullSecret.get(ctx, p.env.Live, client.ObjectKey{Namespace: p.env.Fleet.Namespace, Name: p.env.Fleet.PullSecret})
	if err != nil {
		return err
	}
	want := &corev1.Secret{Type: source.Type, Data: source.Data, ObjectMeta: metav1.ObjectMeta{
		Namespace: p.HCP.Namespace, Name: kubestore.PullSecretName, Labels: map[string]string{kubestore.ManagedByLabel: kubestore.ManagedBy},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.HCP, v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))},
	}}
	var have corev1.Secret
	switch err := p.env.Client.Get(ctx, client.ObjectKeyFromObject(want), &have); {
	case apierrors.IsNotFound(err):
		return client.IgnoreAlreadyExists(p.env.Client.Create(ctx, want.DeepCopy()))
	case err != nil:
		return err
	case have.Type != want.Type: // which cannot be changed; the deletion wakes the next pass
		return client.IgnoreNotFound(p.env.Client.Delete(ctx, &have))
	case reflect.DeepEqual(have.Data, want.Data):
		return nil
	}
	want.ResourceVersion = have.ResourceVersion
	return p.env.Client.Update(ctx, want.DeepCopy())
}

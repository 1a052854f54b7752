package addons

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons/addonplan"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/support/component"
)

// keepKubeconfig returns the files of the identity's Secret. Without an identity it deletes that.
func (t *task) keepKubeconfig(ctx context.Context, owner *corev1.ConfigMap, id *v1alpha1.Identity) (credentials.Files, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace(), Name: addonplan.KubeconfigName(t.name)}}
	err := t.env.Live.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	exists := err == nil
	switch {
	case client.IgnoreNotFound(err) != nil:
		return nil, err
	case id == nil && (!exists || secret.Labels[v1alpha1.AddOnLabel] != t.name):
		return nil, nil
	case id == nil:
		return nil, client.IgnoreNotFound(t.env.Client.Delete(ctx, secret))
	case exists && secret.Labels[v1alpha1.AddOnLabel] != t.name:
		return nil, &component.OwnershipError{Kind: "Secret", Name: secret.Name}
	}
	before := secret.DeepCopy()
	login := credentials.Login{Identity: *id, Name: t.values.Plane.Name, Server: t.values.Plane.InternalEndpoint, Lifetime: t.lifetime}
	if secret.Data, err = t.signer.Renew(secret.Data, login, time.Now()); err != nil {
		return nil, err
	}
	if err := controllerutil.SetControllerReference(owner, secret, t.env.Client.Scheme()); err != nil {
		return nil, err
	}
	switch {
	case !exists:
		secret.Labels = addonplan.Labels(t.name)
		err = t.env.Client.Create(ctx, secret)
	case !equality.Semantic.DeepEqual(before, secret):
		err = t.env.Client.Update(ctx, secret)
	}
	return secret.Data, err
}

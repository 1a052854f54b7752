package seeds

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// reportKey is the report's in its Secret. That is the one object which the pod may write.
const reportKey = "report.json"

// Send gives the operator the pod's report.
func Send(ctx context.Context, store kubestore.Store, report restore.Report) error {
	data, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return store.Update(ctx, credentials.Item{Name: Name}, credentials.Files{reportKey: data})
}

// Receive returns the report on a plane's restore, which is empty until there is one. It makes the
// Secret for that, and deletes it once the plane has no restore.
func Receive(ctx context.Context, c client.Client, hcp *v1alpha1.HostedControlPlane, r *record.Restore) (report restore.Report, _ error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: hcp.Namespace, Name: Name, Labels: map[string]string{kubestore.ManagedByLabel: kubestore.ManagedBy},
	}}
	switch err := c.Get(ctx, client.ObjectKeyFromObject(secret), secret); {
	case apierrors.IsNotFound(err) && r != nil:
		if err := controllerutil.SetControllerReference(hcp, secret, c.Scheme()); err != nil {
			return report, err
		}
		return report, client.IgnoreAlreadyExists(c.Create(ctx, secret))
	case err != nil:
		return report, client.IgnoreNotFound(err)
	case r == nil:
		return report, client.IgnoreNotFound(c.Delete(ctx, secret, client.Preconditions{UID: &secret.UID}))
	}
	if json.Unmarshal(secret.Data[reportKey], &report) != nil || report.ID != r.ID {
		return restore.Report{}, nil //nolint:nilerr // the pod has yet to write it
	}
	return report, nil
}

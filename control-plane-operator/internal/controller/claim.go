package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/support/shard"
)

// claim sets p.record if the namespace's data is this plane's, or is now made its. Otherwise it
// says in the facts why not, and has changed nothing.
func (p *pass) claim(ctx context.Context, neighbours []v1alpha1.HostedControlPlane) error {
	rec, err := p.store.LoadRecord(ctx)
	if err != nil {
		return err
	}
	if !p.owns(rec) {
		// The cache has only this operator's planes.
		var all v1alpha1.HostedControlPlaneList
		if err := p.env.Live.List(ctx, &all, client.InNamespace(p.HCP.Namespace)); err != nil {
			return err
		}
		neighbours = append(all.Items, neighbours...)
	}
	if holder := holderOf(neighbours, rec); holder.UID != p.HCP.UID {
		p.Refuse(conditions.ReasonNamespaceTaken, "namespace %s belongs to HostedControlPlane %s; give each plane a namespace of its own", p.HCP.Namespace, holder.Name)
		return nil
	}
	if rec == nil && p.Facts.PausedUntil == "" {
		if rec, err = p.putBack(ctx); err != nil {
			return err
		}
	}
	if p.owns(rec) && !rec.Restored() {
		p.record = rec
		return p.mark(ctx)
	}
	p.Forget(p.HCP.Namespace)
	if rec == nil {
		rec, err = p.begin(ctx)
	} else {
		rec, err = p.adopt(ctx, rec)
	}
	if err != nil || rec == nil || p.Facts.PausedUntil != "" {
		return err
	}
	if err := p.setFinalizer(ctx, true); err != nil {
		return err
	}
	if err := p.store.SaveRecord(ctx, rec); err != nil {
		return err
	}
	p.record = rec
	return p.mark(ctx)
}

// mark gives the plane its finalizer, and the name of its data.
func (p *pass) mark(ctx context.Context) error {
	if err := p.setFinalizer(ctx, true); err != nil || p.HCP.Annotations[kubestore.DataAnnotation] == p.record.ID {
		return err
	}
	patch := client.MergeFromWithOptions(p.HCP.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&p.HCP.ObjectMeta, kubestore.DataAnnotation, p.record.ID)
	return p.env.Client.Patch(ctx, p.HCP, patch)
}

// holderOf returns the plane that owns the record, or else the oldest.
func holderOf(planes []v1alpha1.HostedControlPlane, rec *kubestore.Record) v1alpha1.HostedControlPlane {
	for _, hcp := range planes {
		if rec != nil && rec.Owner.UID == string(hcp.UID) {
			return hcp
		}
	}
	return slices.MinFunc(planes, func(a, b v1alpha1.HostedControlPlane) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

func (p *pass) owns(rec *kubestore.Record) bool {
	return rec != nil && rec.Owner.UID == string(p.HCP.UID)
}

func (p *pass) owner() record.Owner { return record.Owner{Name: p.HCP.Name, UID: string(p.HCP.UID)} }

// begin returns the record of a new plane, unless the spec or the namespace stands against one.
func (p *pass) begin(ctx context.Context) (*kubestore.Record, error) {
	shards := shard.FromSpec(&p.HCP.Spec)
	leftover, err := p.leftover(ctx, shards)
	if err != nil {
		return nil, err
	}
	if leftover != "" {
		p.Facts.Failed = &conditions.Problem{Reason: conditions.ReasonRecordLost, Message: fmt.Sprintf(
			"%s exists but ConfigMap %s does not, so nothing is changed; restore the record from a backup, or delete what is left to start empty",
			leftover, record.ConfigMapName)}
		p.Again(reconcile.Recheck)
		return nil, nil
	}
	if p.HCP.Annotations[kubestore.DataAnnotation] != "" {
		p.Facts.Failed = &conditions.Problem{Reason: conditions.ReasonRecordLost, Message: fmt.Sprintf(
			"the plane has had data, but ConfigMap %s does not exist, so nothing is changed; restore it with the keys and volumes, or remove the annotation %s to start empty",
			record.ConfigMapName, kubestore.DataAnnotation)}
		return nil, nil
	}
	if rec := p.newRecord(); rec != nil {
		return &kubestore.Record{Record: rec}, nil
	}
	return nil, nil
}

// newRecord returns nil, and says why in the facts, for a spec that no new plane may have.
func (p *pass) newRecord() *record.Record {
	rec := record.New(p.owner(), &p.HCP.Spec, p.Now)
	_, errs := components.Resolve(p.HCP, rec)
	errs = append(errs, rec.CheckNew(&p.HCP.Spec)...)
	if len(rec.Shards) > 1 && p.NoNewShards {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "etcd"),
			"new shards are refused while the operator's EtcdSharding feature gate is off; turn it on, or create the plane without shards"))
	}
	if len(errs) > 0 {
		p.Refuse(conditions.ReasonInvalidSpec, "%v", errs.ToAggregate())
		return nil
	}
	return rec
}

// leftover names a key or a volume that a new record would be wrong about.
func (p *pass) leftover(ctx context.Context, shards []shard.Shard) (string, error) {
	var secrets corev1.SecretList
	if err := p.env.Live.List(ctx, &secrets, client.InNamespace(p.HCP.Namespace), kubestore.CredentialLabels(), client.Limit(1)); err != nil {
		return "", err
	}
	if len(secrets.Items) > 0 {
		return "Secret " + secrets.Items[0].Name, nil
	}
	for _, s := range shards {
		for _, name := range etcd.Claims(s) {
			err := p.env.Live.Get(ctx, client.ObjectKey{Namespace: p.HCP.Namespace, Name: name}, &corev1.PersistentVolumeClaim{})
			if !apierrors.IsNotFound(err) {
				return "PersistentVolumeClaim " + name, err
			}
		}
	}
	return "", nil
}

package migration

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardplane/shardplane/support/pki"
)

// Prepare observes the owner's namespace through live, which must not be a cache, and takes the
// steps that a plan cannot hold: it keeps the Secret of the gates, deletes the old Deployment and
// notes which claims are filled. It writes nothing when there is nothing to migrate.
//
// After an error, apply no plan that lacks the Deployment: the old claim might go with it.
func (m Migration) Prepare(ctx context.Context, c client.Client, live client.Reader, owner client.Object) (State, error) {
	if err := m.validate(); err != nil {
		return State{}, err
	}
	state, err := m.prepare(ctx, c, live, owner)
	if err != nil {
		return State{}, fmt.Errorf("migrate claim %s: %w", m.Claim, err)
	}
	return state, nil
}

func (m Migration) prepare(ctx context.Context, c client.Client, live client.Reader, owner client.Object) (State, error) {
	old, err := get[corev1.PersistentVolumeClaim](ctx, live, owner, m.Claim)
	if err != nil {
		return State{}, err
	}
	secret, err := get[corev1.Secret](ctx, live, owner, m.name())
	if err != nil {
		return State{}, err
	}
	if old == nil && holdsGates(secret) && secret.Annotations[skipAnnotation] != "true" {
		o, err := m.observe(ctx, live, owner)
		if err != nil || !m.hasCopy(o) {
			return State{migration: m, gated: true, waitingFor: m.lostClaim(owner.GetNamespace())}, err
		}
	}
	gated, err := m.keepSecret(ctx, c, secret, owner, old != nil)
	if err != nil || old == nil {
		return State{migration: m, gated: gated}, err
	}
	o, err := m.observe(ctx, live, owner)
	if err != nil {
		return State{}, err
	}
	if err := m.checkSurvives(old, o); err != nil {
		return State{}, err
	}
	next := m.decide(o)
	for _, claim := range next.recordFilled {
		patch := client.MergeFromWithOptions(claim.DeepCopy(), client.MergeFromWithOptimisticLock{})
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, filledAnnotation, string(claim.UID))
		if err := c.Patch(ctx, claim, patch); err != nil {
			return State{}, err
		}
	}
	if next.deleteDeployment {
		err = c.Delete(ctx, o.deployment, client.Preconditions{UID: &o.deployment.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	state := State{migration: m, gated: true, waitingFor: next.waitingFor}
	if next.runJob {
		state.set = o.set
	}
	return state, client.IgnoreNotFound(err)
}

// observe reads makers before what they make, so that no pod can start unseen between two reads,
// and claims before pods, so that a pod never vouches for a claim that replaced its own.
func (m Migration) observe(ctx context.Context, live client.Reader, owner client.Object) (o observed, err error) {
	o.owner = owner.GetUID()
	if o.set, err = get[appsv1.StatefulSet](ctx, live, owner, m.StatefulSet); err != nil {
		return o, err
	}
	if o.deployment, err = get[appsv1.Deployment](ctx, live, owner, m.Deployment); err != nil {
		return o, err
	}
	var (
		replicaSets appsv1.ReplicaSetList
		claims      corev1.PersistentVolumeClaimList
		pods        corev1.PodList
	)
	for _, list := range []client.ObjectList{&replicaSets, &claims, &pods} {
		if err := live.List(ctx, list, client.InNamespace(owner.GetNamespace())); err != nil {
			return o, err
		}
	}
	o.replicaSets, o.claims, o.pods = replicaSets.Items, claims.Items, pods.Items
	return o, nil
}

// keepSecret gives the gates a key while the old claim exists, and releases them afterwards. It
// reports whether the Secret exists: the gate stays as long as that does, or its removal would
// restart the pods. The Secret is outside the plan because a planned one restarts them too.
func (m Migration) keepSecret(ctx context.Context, c client.Client, secret *corev1.Secret, owner client.Object, oldExists bool) (bool, error) {
	isNew := secret == nil
	switch {
	case isNew && !oldExists:
		return false, nil
	case isNew:
		secret = &corev1.Secret{Type: secretType, ObjectMeta: metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: m.name()}}
	case secret.Type != secretType && !oldExists:
		return false, nil
	case secret.Type != secretType:
		return false, errors.New("the Secret " + m.name() + " was made by someone else; delete it or rename the StatefulSet")
	}
	switch {
	case holdsGates(secret) == oldExists:
		return true, nil
	case oldExists:
		pair, err := pki.NewAuthority(m.name(), time.Now())
		if err != nil {
			return false, err
		}
		secret.Data = map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key}
	default:
		secret.Data = map[string][]byte{releasedKey: []byte("true")}
		delete(secret.Annotations, skipAnnotation) // the consent is for this once
	}
	if err := controllerutil.SetOwnerReference(owner, secret, c.Scheme()); err != nil {
		return false, err
	}
	if isNew {
		return true, c.Create(ctx, secret)
	}
	return true, c.Update(ctx, secret)
}

const secretType corev1.SecretType = "shardplane.io/migration"

func holdsGates(secret *corev1.Secret) bool {
	return secret != nil && secret.Type == secretType && len(secret.Data[corev1.TLSPrivateKeyKey]) > 0
}

// get returns nil for an object that does not exist.
func get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, live client.Reader, beside client.Object, name string) (P, error) {
	obj := P(new(T))
	if err := live.Get(ctx, client.ObjectKey{Namespace: beside.GetNamespace(), Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

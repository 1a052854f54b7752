package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

const (
	// ownerAnnotation is NAMESPACE/NAME of the control plane, as an owner reference cannot cross namespaces.
	ownerAnnotation   = "shardplane.io/control-plane"
	appliedAnnotation = "shardplane.io/last-applied"
	// namespaceLabel is one that selectors can trust, because a Cluster's author cannot choose it.
	namespaceLabel = "shardplane.io/cluster-namespace"
)

func ownerOf(controlPlane client.Object) string {
	return client.ObjectKeyFromObject(controlPlane).String()
}

// planeKey must never change. The digest keeps a-b/c apart from a/b-c, and the name is that of the control plane.
func planeKey(controlPlane client.Object) client.ObjectKey {
	shorten := func(name string, limit int) string {
		return strings.TrimRight(strings.ReplaceAll(name[:min(len(name), limit)], ".", "-"), "-")
	}
	digest := sha256.Sum256([]byte(ownerOf(controlPlane)))
	return client.ObjectKey{
		Namespace: fmt.Sprintf("%s-%x", shorten(controlPlane.GetNamespace()+"-"+controlPlane.GetName(), 52), digest[:5]),
		Name:      shorten(controlPlane.GetName(), 63),
	}
}

func (p *pass) readPlane(ctx context.Context) error {
	plane := &v1alpha1.HostedControlPlane{}
	err := p.client.Get(ctx, planeKey(p.controlPlane), plane)
	if apierrors.IsNotFound(err) || p.controlPlane.DeletionTimestamp != nil {
		err = p.live.Get(ctx, planeKey(p.controlPlane), plane)
	}
	if err == nil && plane.Annotations[ownerAnnotation] == ownerOf(p.controlPlane) {
		p.plane = plane
	}
	return client.IgnoreNotFound(err)
}

func (p *pass) keepNamespace(ctx context.Context) error {
	if p.plane != nil {
		return nil
	}
	name, owner := planeKey(p.controlPlane).Namespace, ownerOf(p.controlPlane)
	namespace := &corev1.Namespace{}
	switch err := p.client.Get(ctx, client.ObjectKey{Name: name}, namespace); {
	case apierrors.IsNotFound(err):
		return p.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
			Annotations: map[string]string{ownerAnnotation: owner},
		}})
	case err == nil && namespace.Annotations[ownerAnnotation] != owner:
		return fmt.Errorf("namespace %s was made by someone else; delete it, or annotate it with %s=%s", name, ownerAnnotation, owner)
	default:
		return err
	}
}

// specOf is the spec that the plane is to have.
func specOf(controlPlane *controlplanev1.ShardplaneControlPlane) v1alpha1.HostedControlPlaneSpec {
	spec := *controlPlane.Spec.Plane.DeepCopy()
	spec.Version = controlPlane.Spec.Version
	if replicas := controlPlane.Spec.Replicas; replicas != nil {
		spec.Components.KubeAPIServer = cmp.Or(spec.Components.KubeAPIServer, &v1alpha1.PodSettings{})
		spec.Components.KubeAPIServer.Replicas = replicas
	}
	return spec
}

// wanted is what the provider says of the plane.
func (p *pass) wanted() (*v1alpha1.HostedControlPlane, error) {
	key, own := planeKey(p.controlPlane), labels.Set{clusterv1.ClusterNameLabel: p.cluster.Name, namespaceLabel: p.cluster.Namespace}
	plane := &v1alpha1.HostedControlPlane{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: labels.Merge(labels.Merge(p.cluster.Labels, p.controlPlane.Labels), own)},
		Spec:       specOf(p.controlPlane),
	}
	// Tools that prune by their own labels would take the plane for one of theirs.
	maps.DeleteFunc(plane.Labels, func(key, _ string) bool { return trackingLabel.MatchString(key) })
	return plane, takeNetworks(&plane.Spec.Networking, p.cluster.Spec.ClusterNetwork)
}

// keepPlane applies that as kubectl would. What others have added stays, such as the pause that a runbook asks for.
func (p *pass) keepPlane(ctx context.Context) error {
	plane, err := p.wanted()
	if err != nil {
		return err
	}
	applied, err := json.Marshal(plane)
	if err != nil {
		return err
	}
	plane.Annotations = map[string]string{ownerAnnotation: ownerOf(p.controlPlane), appliedAnnotation: string(applied)}
	if p.plane != nil {
		return p.patchPlane(ctx, plane)
	}
	if data := p.controlPlane.Annotations[kubestore.DataAnnotation]; data != "" {
		plane.Annotations[kubestore.DataAnnotation] = data
	}
	if err := p.client.Create(ctx, plane); err != nil {
		return err
	}
	p.plane = plane
	return nil
}

func (p *pass) patchPlane(ctx context.Context, wanted *v1alpha1.HostedControlPlane) error {
	next, nextErr := json.Marshal(wanted)
	current, currentErr := json.Marshal(p.plane)
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(p.plane.Annotations[appliedAnnotation]), next, current)
	if err := errors.Join(nextErr, currentErr, err); err != nil || string(patch) == "{}" {
		return err
	}
	return p.client.Patch(ctx, p.plane, client.RawPatch(types.MergePatchType, patch))
}

var trackingLabel = regexp.MustCompile(`^(app\.kubernetes\.io/instance|applyset\.kubernetes\.io/.*|.*\.fluxcd\.io/.*|argocd\.argoproj\.io/.*)$`)

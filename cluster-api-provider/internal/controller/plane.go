package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

// ownerAnnotation is NAMESPACE/NAME of the control plane, as an owner reference cannot cross namespaces.
const ownerAnnotation = "shardplane.io/control-plane"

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

// keepPlane owns the plane's spec and labels. Its annotations are for requests, such as the CLI's.
func (p *pass) keepPlane(ctx context.Context) error {
	key, plane := planeKey(p.controlPlane), p.plane.DeepCopy()
	if plane == nil {
		plane = &v1alpha1.HostedControlPlane{ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, Annotations: map[string]string{ownerAnnotation: ownerOf(p.controlPlane)},
		}}
	}
	plane.Spec = specOf(p.controlPlane)
	plane.Labels = labels.Merge(labels.Merge(p.cluster.Labels, p.controlPlane.Labels), labels.Set{clusterv1.ClusterNameLabel: p.cluster.Name})
	// Tools that prune by their own labels would take the plane for one of theirs.
	maps.DeleteFunc(plane.Labels, func(key, _ string) bool { return trackingLabel.MatchString(key) })

	var err error
	switch data := p.controlPlane.Annotations[kubestore.DataAnnotation]; {
	case p.plane == nil:
		if data != "" && plane.Spec.Restore == nil {
			plane.Annotations[kubestore.DataAnnotation] = data
		}
		err = p.client.Create(ctx, plane)
	case !equality.Semantic.DeepEqual(plane, p.plane):
		err = p.client.Update(ctx, plane)
	}
	if err == nil {
		p.plane = plane
	}
	return err
}

var trackingLabel = regexp.MustCompile(`^(app\.kubernetes\.io/instance|applyset\.kubernetes\.io/.*|.*\.fluxcd\.io/.*|argocd\.argoproj\.io/.*)$`)

// Package pod holds what the pod templates of all components have in common.
package pod

import (
	"cmp"
	"path"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/component"
)

// Fleet is what the operator, not a spec, decides for every plane.
type Fleet struct {
	// Namespace is the operator's own.
	Namespace string
	// ToolsImage runs the init containers and the sidecar.
	ToolsImage string
	// Mirror stands in for upstream's registry, unless a plane names its own.
	Mirror string
	// PullSecret names a Secret in Namespace. Each plane has a copy.
	PullSecret string
}

// Values are the template values that every pod needs.
type Values struct {
	Image      string
	ToolsImage string
	PKIDir     credentials.Dir
	PKI        []corev1.VolumeProjection
	Topologies []string
}

// New returns the values of a pod that runs image and mounts items.
func New(p *plane.Plane, image string, items []credentials.Item) Values {
	v := Values{
		Image:      image,
		ToolsImage: cmp.Or(p.Spec.Images.Shardplane, unpinned),
		PKIDir:     credentials.PodDir,
		Topologies: []string{corev1.LabelHostname, corev1.LabelTopologyZone},
	}
	for _, item := range items {
		v.PKI = append(v.PKI, projection(item))
	}
	return v
}

// Defaults are those of all the plane's pods, in a namespace that has been assigned runAs.
func Defaults(p *plane.Plane, fleet Fleet, runAs RunAs) *component.PodDefaults {
	runAs = runAs.orDefault()
	d := &component.PodDefaults{
		RunAsUser: &runAs.User, RunAsGroup: &runAs.Group, FSGroup: &runAs.Group,
		NodeSelector: p.Spec.NodeSelector, Tolerations: p.Spec.Tolerations,
	}
	if s := p.Spec.PullSecret; s != nil && s.Name != "" {
		d.ImagePullSecrets = append(d.ImagePullSecrets, *s)
	}
	if fleet.PullSecret != "" {
		d.ImagePullSecrets = append(d.ImagePullSecrets, corev1.LocalObjectReference{Name: kubestore.PullSecretName})
	}
	return d
}

func projection(item credentials.Item) corev1.VolumeProjection {
	source := corev1.LocalObjectReference{Name: item.Name}
	var files []corev1.KeyToPath
	for _, file := range item.Files {
		files = append(files, corev1.KeyToPath{Key: file, Path: path.Join(item.Name, file)})
	}
	if item.Public {
		return corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: source, Items: files}}
	}
	return corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: source, Items: files}}
}

// VersionAnnotation gives a server's pod its Kubernetes version. It agrees with the assets.
const VersionAnnotation = "shardplane.io/version"

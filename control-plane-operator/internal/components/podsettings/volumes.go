package podsettings

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// tokenVolumePrefix marks the volume that admission takes for the service account's token.
const tokenVolumePrefix = "kube-api-access-"

func (c comparison) isOurs(volume string) bool {
	return slices.Contains(c.Volumes, volume) || find(c.before.Volumes, volume, volumeName) != nil
}

func (c comparison) checkMount(at place, m corev1.VolumeMount) {
	only(at, m, "name", "mountPath", "readOnly", "subPath")
	at.require(path.IsAbs(m.MountPath) && path.Clean(m.MountPath) != "/" && !strings.Contains(m.MountPath, ":"), "needs an absolute mountPath below /, without a colon")
	if m.SubPath != "" {
		at.child("subPath").relativePath(m.SubPath)
	}
	if c.isOurs(m.Name) {
		at.require(m.ReadOnly, "volume %s is the component's own; mount it with readOnly: true", m.Name)
	} else {
		at.require(find(c.after.Volumes, m.Name, volumeName) != nil, "the pod has no volume %.80q; add it to spec.volumes", m.Name)
	}
}

func (c comparison) checkVolumes(at place) {
	additions(at, c.before.Volumes, c.after.Volumes, volumeName, "it holds keys or data", func(at place, v corev1.Volume) {
		at.valid(v.Name, validation.IsDNS1123Label)
		at.require(!c.isOurs(v.Name) && !strings.HasPrefix(v.Name, tokenVolumePrefix), "would take the place of the component's data or token; choose another name")
		exactlyOne(at, v.VolumeSource, []string{"emptyDir", "configMap", "secret", "projected", "downwardAPI", "persistentVolumeClaim", "csi"})
		if s := v.EmptyDir; s != nil {
			only(at.child("emptyDir"), *s, "medium", "sizeLimit")
			oneOf(at.child("emptyDir.medium"), s.Medium, "", corev1.StorageMediumMemory)
			checkQuantity(at.child("emptyDir.sizeLimit"), s.SizeLimit, true)
		}
		if s := v.PersistentVolumeClaim; s != nil {
			at := at.child("persistentVolumeClaim.claimName")
			at.objectName(s.ClaimName)
			at.require(!slices.Contains(c.Claims, s.ClaimName), "is an etcd member's data; name a claim of your own")
		}
		if s := v.CSI; s != nil {
			at.child("csi.driver").objectName(s.Driver)
			at.child("csi.driver").require(len(s.Driver) <= 63, "must have at most 63 characters")
			if ref := s.NodePublishSecretRef; ref != nil {
				at.child("csi.nodePublishSecretRef.name").objectName(ref.Name)
			}
		}
		checkFiles(at, v.VolumeSource)
	})
}

// checkFiles checks the volumes whose files come from the API.
func checkFiles(at place, v corev1.VolumeSource) {
	taken := files{}
	if s := v.ConfigMap; s != nil {
		only(at.child("configMap"), *s, "name", "items", "defaultMode", "optional")
		checkMode(at.child("configMap.defaultMode"), s.DefaultMode)
		taken.fromKeys(at.child("configMap"), s.Name, s.Items)
	}
	if s := v.Secret; s != nil {
		only(at.child("secret"), *s, "secretName", "items", "defaultMode", "optional")
		checkMode(at.child("secret.defaultMode"), s.DefaultMode)
		taken.fromKeys(at.child("secret"), s.SecretName, s.Items)
	}
	if s := v.DownwardAPI; s != nil {
		only(at.child("downwardAPI"), *s, "items", "defaultMode")
		checkMode(at.child("downwardAPI.defaultMode"), s.DefaultMode)
		taken.fromPod(at.child("downwardAPI"), s.Items)
	}
	if s := v.Projected; s != nil {
		only(at.child("projected"), *s, "sources", "defaultMode")
		checkMode(at.child("projected.defaultMode"), s.DefaultMode)
		for i, source := range s.Sources {
			taken.fromSource(at.child("projected.sources").index(i), source)
		}
	}
}

func checkMode(at place, mode *int32) { within(at, mode, 0, 0o777) }

// files are the paths in one volume.
type files map[string]bool

func (f files) add(at place, name string, mode *int32) {
	at.child("path").relativePath(name)
	at.child("path").require(!f[name], "%.80q is there twice; give each file a path of its own", name)
	checkMode(at.child("mode"), mode)
	f[name] = true
}

func (f files) fromSource(at place, source corev1.VolumeProjection) {
	exactlyOne(at, source, []string{"configMap", "secret", "downwardAPI", "serviceAccountToken"})
	if s := source.ConfigMap; s != nil {
		f.fromKeys(at.child("configMap"), s.Name, s.Items)
	}
	if s := source.Secret; s != nil {
		f.fromKeys(at.child("secret"), s.Name, s.Items)
	}
	if s := source.DownwardAPI; s != nil {
		f.fromPod(at.child("downwardAPI"), s.Items)
	}
	if s := source.ServiceAccountToken; s != nil {
		at := at.child("serviceAccountToken")
		only(at, *s, "path", "audience", "expirationSeconds")
		within(at.child("expirationSeconds"), s.ExpirationSeconds, 600, 1<<32)
		f.add(at, s.Path, nil)
	}
}

func (f files) fromKeys(at place, object string, items []corev1.KeyToPath) {
	at.objectName(object)
	for i, item := range items {
		at := at.child("items").index(i)
		only(at, item, "key", "path", "mode")
		at.child("key").valid(item.Key, validation.IsConfigMapKey)
		f.add(at, item.Path, item.Mode)
	}
}

func (f files) fromPod(at place, items []corev1.DownwardAPIVolumeFile) {
	for i, item := range items {
		at := at.child("items").index(i)
		exactlyOne(at, item, []string{"fieldRef", "resourceFieldRef"}, "path", "mode")
		checkFieldRef(at.child("fieldRef"), item.FieldRef, "metadata.labels", "metadata.annotations")
		if ref := item.ResourceFieldRef; ref != nil {
			at.child("resourceFieldRef.containerName").valid(ref.ContainerName, validation.IsDNS1123Label)
			checkResourceRef(at.child("resourceFieldRef"), ref)
		}
		f.add(at, item.Path, item.Mode)
	}
}

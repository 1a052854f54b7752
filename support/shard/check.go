package shard

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const (
	// minVolume holds the smallest quota twice beside the write-ahead log's share.
	minVolume = 4 * minQuota
	// minMemoryVolume is higher because its limit is exact, and etcd allocates two log segments at start.
	minMemoryVolume = 256 << 20
	// maxVolume keeps every sum of sizes far from overflow.
	maxVolume = 1 << 50
)

// Check finds what the CRD's schema cannot: sizes that do not fit together, a misspelt group, and
// placement that no pod would be admitted with.
func Check(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	path := field.NewPath("spec")
	errs := checkPlacement(path, &v1alpha1.EtcdScheduling{NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations})
	errs = append(errs, checkGroups(spec)...)
	m := spec.Etcd.Managed
	if m == nil || spec.Etcd.Unmanaged != nil {
		return errs
	}
	path = path.Child("etcd", "managed")
	base := defaultStorage(m.Storage)
	volumePath := path.Child("storage", "persistentVolume")
	if bad := checkSize(volumePath.Child("size"), base.Size, minVolume); bad != nil {
		return append(errs, bad)
	}
	errs = append(errs, checkClass(volumePath, base.ClassName)...)
	errs = append(errs, checkQuota(path, m.Quota, base)...)
	errs = append(errs, checkPlacement(path.Child("scheduling"), m.Scheduling)...)
	for i, s := range m.Shards {
		path, storage := path.Child("shards").Index(i), base.overriddenBy(s)
		least := int64(minVolume)
		if storage.Type == v1alpha1.EmptyDir {
			least = minMemoryVolume
		}
		if s.Storage != nil && s.Storage.Size != nil {
			if bad := checkSize(path.Child("storage", "size"), storage.Size, least); bad != nil {
				errs = append(errs, bad)
				continue
			}
		} else if storage.Size.CmpInt64(least) < 0 {
			errs = append(errs, field.Invalid(path.Child("storage", "type"), storage.Type, fmt.Sprintf(
				"it takes its size from %s, and etcd cannot start in %s; give it a storage.size of %s or more",
				volumePath.Child("size"), &storage.Size, binary(minMemoryVolume))))
		}
		if s.Storage != nil && s.Storage.PersistentVolume != nil {
			errs = append(errs, checkClass(path.Child("storage", "persistentVolume"), &s.Storage.PersistentVolume.StorageClassName)...)
		}
		errs = append(errs, checkQuota(path, s.Quota, storage)...)
		errs = append(errs, checkPlacement(path.Child("scheduling"), s.Scheduling)...)
	}
	return errs
}

func checkSize(path *field.Path, size resource.Quantity, least int64) *field.Error {
	if size.CmpInt64(least) >= 0 && size.CmpInt64(maxVolume) <= 0 {
		return nil
	}
	return field.Invalid(path, size.String(), fmt.Sprintf("etcd needs a volume of %s to %s; 8Gi suits most planes", binary(least), binary(maxVolume)))
}

func checkClass(path *field.Path, class *string) field.ErrorList {
	if class == nil || *class == "" || len(validation.IsDNS1123Subdomain(*class)) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path.Child("storageClassName"), *class,
		"no StorageClass can have this name; use one that `kubectl get storageclass` lists")}
}

func checkQuota(path *field.Path, asked *resource.Quantity, storage Storage) field.ErrorList {
	var problem string
	switch limit := storage.maxQuota(); {
	case asked == nil:
		return nil
	case asked.CmpInt64(minQuota) < 0:
		problem = fmt.Sprintf("a new cluster would fill it; use %s or more", binary(minQuota))
	case asked.CmpInt64(limit) > 0:
		problem = fmt.Sprintf("the %s volume must hold the database twice, to defragment it, beside etcd's log; use at most %s",
			&storage.Size, binary(limit>>20<<20))
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(path.Child("quota"), asked.String(), problem)}
}

func checkPlacement(path *field.Path, s *v1alpha1.EtcdScheduling) field.ErrorList {
	if s == nil {
		return nil
	}
	errs := metav1validation.ValidateLabels(s.NodeSelector, path.Child("nodeSelector"))
	for i, t := range s.Tolerations {
		errs = append(errs, checkToleration(path.Child("tolerations").Index(i), t)...)
	}
	return errs
}

func checkToleration(path *field.Path, t corev1.Toleration) field.ErrorList {
	var errs field.ErrorList
	if t.Key != "" {
		errs = metav1validation.ValidateLabelName(t.Key, path.Child("key"))
	}
	switch t.Operator {
	case corev1.TolerationOpExists:
		if t.Value != "" {
			errs = append(errs, field.Invalid(path.Child("value"), t.Value, "operator Exists takes no value; remove it or use Equal"))
		}
	case corev1.TolerationOpEqual, "":
		if t.Key == "" {
			errs = append(errs, field.Required(path.Child("key"), "name a taint, or set operator Exists to tolerate them all"))
		}
		for _, problem := range validation.IsValidLabelValue(t.Value) {
			errs = append(errs, field.Invalid(path.Child("value"), t.Value, problem))
		}
	default:
		errs = append(errs, field.NotSupported(path.Child("operator"), t.Operator,
			[]corev1.TolerationOperator{corev1.TolerationOpEqual, corev1.TolerationOpExists}))
	}
	switch t.Effect {
	case "", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
	default:
		errs = append(errs, field.NotSupported(path.Child("effect"), t.Effect,
			[]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}))
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		errs = append(errs, field.Invalid(path.Child("effect"), t.Effect, "tolerationSeconds needs effect NoExecute; set that or remove it"))
	}
	return errs
}

func binary(bytes int64) string { return resource.NewQuantity(bytes, resource.BinarySI).String() }

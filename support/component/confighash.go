package component

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// content is what a pod sees of a ConfigMap or a Secret.
type content map[string][]byte

// hashConfiguration annotates each pod template with a hash of the known configuration that it uses.
func (b Builder) hashConfiguration(objects []plannedObject) error {
	known := map[objectID]content{}
	for _, obj := range b.External {
		kind, data := contentOf(obj)
		if data == nil {
			return fmt.Errorf("external object %q is a %T, not a ConfigMap or a Secret", obj.GetName(), obj)
		}
		known[objectID{kind: kind, namespace: cmp.Or(obj.GetNamespace(), b.Namespace), name: obj.GetName()}] = data
	}
	for _, o := range objects {
		if _, data := contentOf(o.object); data != nil {
			known[idOf(o.object)] = data
		}
	}

	for _, o := range objects {
		used := map[string]content{}
		for _, id := range configurationOf(o.object) {
			if data, ok := known[id]; ok {
				used[id.String()] = data
			}
		}
		if len(used) == 0 {
			continue
		}
		hash, err := hashOf(used)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&podTemplate(o.object).ObjectMeta, ConfigHashAnnotation, hash)
	}
	return nil
}

// contentOf returns nil content unless obj is a ConfigMap or a Secret.
func contentOf(obj client.Object) (schema.GroupKind, content) {
	switch o := obj.(type) {
	case *corev1.Secret:
		return secretKind, secretData(o)
	case *corev1.ConfigMap:
		return configMapKind, mergeContent(o.BinaryData, o.Data)
	}
	return schema.GroupKind{}, nil
}

func secretData(s *corev1.Secret) content { return mergeContent(s.Data, s.StringData) }

func mergeContent(binary content, text map[string]string) content {
	merged := content{}
	maps.Copy(merged, binary)
	for key, value := range text {
		merged[key] = []byte(value)
	}
	return merged
}

// configurationOf lists the ConfigMaps and Secrets that a workload's pods mount or read as variables.
func configurationOf(obj client.Object) []objectID {
	pod := podTemplate(obj)
	if pod == nil {
		return nil
	}
	refs := references{namespace: obj.GetNamespace()}
	for _, volume := range pod.Spec.Volumes {
		refs.addVolume(volume)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		refs.addEnvironment(container)
	}
	return refs.ids
}

// SecretsOf names those that a workload's pods mount or read as variables.
func SecretsOf(workload client.Object) (names []string) {
	for _, id := range configurationOf(workload) {
		if id.kind == secretKind {
			names = append(names, id.name)
		}
	}
	return names
}

type references struct {
	namespace string
	ids       []objectID
}

func (r *references) add(kind schema.GroupKind, name string) {
	r.ids = append(r.ids, objectID{kind: kind, namespace: r.namespace, name: name})
}

func (r *references) addVolume(volume corev1.Volume) {
	switch {
	case volume.ConfigMap != nil:
		r.add(configMapKind, volume.ConfigMap.Name)
	case volume.Secret != nil:
		r.add(secretKind, volume.Secret.SecretName)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				r.add(configMapKind, source.ConfigMap.Name)
			}
			if source.Secret != nil {
				r.add(secretKind, source.Secret.Name)
			}
		}
	}
}

func (r *references) addEnvironment(container corev1.Container) {
	for _, source := range container.EnvFrom {
		if source.ConfigMapRef != nil {
			r.add(configMapKind, source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			r.add(secretKind, source.SecretRef.Name)
		}
	}
	for _, env := range container.Env {
		switch from := env.ValueFrom; {
		case from == nil:
		case from.ConfigMapKeyRef != nil:
			r.add(configMapKind, from.ConfigMapKeyRef.Name)
		case from.SecretKeyRef != nil:
			r.add(secretKind, from.SecretKeyRef.Name)
		}
	}
}

// hashOf is stable because JSON sorts the keys of a map.
func hashOf[T any](value T) (string, error) {
	data, err := json.Marshal(value)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16]), err
}

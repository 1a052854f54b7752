package podsettings

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func checkVariable(at place, v corev1.EnvVar) {
	at.valid(v.Name, validation.IsEnvVarName)
	from := v.ValueFrom
	if from == nil {
		return
	}
	at.require(v.Value == "", "has both value and valueFrom; remove one")
	at = at.child("valueFrom")
	exactlyOne(at, *from, []string{"fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef"})
	checkFieldRef(at.child("fieldRef"), from.FieldRef, "spec.nodeName", "spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs")
	checkResourceRef(at.child("resourceFieldRef"), from.ResourceFieldRef)
	keyIn := func(at place, name, key string) {
		at.child("name").objectName(name)
		at.child("key").valid(key, validation.IsConfigMapKey)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		keyIn(at.child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		keyIn(at.child("secretKeyRef"), ref.Name, ref.Key)
	}
}

func checkVariableSource(at place, source corev1.EnvFromSource) {
	exactlyOne(at, source, []string{"configMapRef", "secretRef"}, "prefix")
	if source.Prefix != "" {
		at.child("prefix").valid(source.Prefix, validation.IsEnvVarName)
	}
	if ref := source.ConfigMapRef; ref != nil {
		at.child("configMapRef.name").objectName(ref.Name)
	}
	if ref := source.SecretRef; ref != nil {
		at.child("secretRef.name").objectName(ref.Name)
	}
}

// checkFieldRef accepts the fields that both variables and files can have, and those given.
func checkFieldRef(at place, ref *corev1.ObjectFieldSelector, more ...string) {
	if ref == nil {
		return
	}
	oneOf(at.child("apiVersion"), ref.APIVersion, "", "v1")
	for _, prefix := range []string{"metadata.labels['", "metadata.annotations['"} {
		if key, found := strings.CutPrefix(ref.FieldPath, prefix); found && strings.HasSuffix(key, "']") {
			at.child("fieldPath").valid(strings.TrimSuffix(key, "']"), validation.IsQualifiedName)
			return
		}
	}
	oneOf(at.child("fieldPath"), ref.FieldPath, slices.Concat([]string{"metadata.name", "metadata.namespace", "metadata.uid"}, more)...)
}

func checkResourceRef(at place, ref *corev1.ResourceFieldSelector) {
	if ref == nil {
		return
	}
	oneOf(at.child("resource"), ref.Resource,
		"limits.cpu", "limits.memory", "limits.ephemeral-storage", "requests.cpu", "requests.memory", "requests.ephemeral-storage")
	divisors := []string{"1", "1k", "1M", "1G", "1Ki", "1Mi", "1Gi"}
	if strings.HasSuffix(ref.Resource, ".cpu") {
		divisors = []string{"1", "1m"}
	}
	if !ref.Divisor.IsZero() {
		oneOf(at.child("divisor"), ref.Divisor.String(), divisors...)
	}
}

package extract

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/install"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	cbor "k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// decode reads each of the forms in which kube-apiserver stores an object.
func decode(value []byte) (*unstructured.Unstructured, error) {
	o := new(unstructured.Unstructured)
	switch {
	case bytes.HasPrefix(value, []byte("{")):
		if err := o.UnmarshalJSON(value); err != nil || o.GetAPIVersion() != apiextensionsv1beta1.SchemeGroupVersion.String() {
			return o, err
		}
		return asServed(o)
	case bytes.HasPrefix(value, []byte("\xd9\xd9\xf7")):
		return o, cbor.Unmarshal(value, &o.Object)
	}
	typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil)
	if err != nil {
		return nil, errors.New("it is no object that this release can read; leave its kind out with --kind") // the decoder would quote a Secret
	}
	o.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	o.SetGroupVersionKind(*kind)
	return o, err
}

// asServed converts a CustomResourceDefinition, which is stored in a version that no apiserver serves.
func asServed(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	versions := runtime.NewScheme()
	install.Install(versions)
	var old apiextensionsv1beta1.CustomResourceDefinition
	var internal apiextensions.CustomResourceDefinition
	var served apiextensionsv1.CustomResourceDefinition
	err := cmp.Or(runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &old), versions.Convert(&old, &internal, nil), versions.Convert(&internal, &served, nil))
	if err != nil {
		return nil, err
	}
	served.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(stored.GetKind()))
	stored.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&served)
	return stored, err
}

// workloadParts come back once their controllers have their owners again.
var workloadParts = []string{"pods", "replicasets.apps", "controllerrevisions.apps", "jobs.batch", "endpointslices.discovery.k8s.io"}

// remade reports whether an object is of no use to apply.
func remade(kind string, o *unstructured.Unstructured) bool {
	switch kind {
	case "events", "leases.coordination.k8s.io", "ipaddresses.networking.k8s.io":
		return true
	case "configmaps":
		return o.GetName() == "kube-root-ca.crt"
	case "serviceaccounts":
		// To create it would race with its controller. One that has settings of its own is worth a second apply.
		settings := []string{"imagePullSecrets", "secrets", "automountServiceAccountToken"}
		plain := len(o.GetAnnotations())+len(o.GetLabels()) == 0 && !slices.ContainsFunc(settings, func(field string) bool { return o.Object[field] != nil })
		return o.GetName() == "default" && plain
	case "endpoints":
		return o.GetLabels()["endpoints.kubernetes.io/managed-by"] == "endpoint-controller"
	}
	owner := metav1.GetControllerOfNoCopy(o)
	return owner != nil && slices.Contains(workloadParts, kind) && slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, owner.APIVersion)
}

// scrub removes what the cluster gave an object, and would refuse or misread in a new one.
func scrub(kind string, o *unstructured.Unstructured) {
	remove := func(path ...string) { unstructured.RemoveNestedField(o.Object, path...) }
	// An owner that is applied again has another UID, so the garbage collector would take its dependents.
	var owners []string
	for _, owner := range o.GetOwnerReferences() {
		owners = append(owners, owner.Kind+"/"+owner.Name)
	}
	if len(owners) > 0 {
		_ = unstructured.SetNestedField(o.Object, strings.Join(owners, ","), "metadata", "annotations", v1alpha1.RemovedOwnersAnnotation) // it has metadata
	}
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "ownerReferences", "selfLink",
	} {
		remove("metadata", field)
	}
	remove("status")
	remove("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	o.SetFinalizers(nilIfEmpty(slices.DeleteFunc(o.GetFinalizers(), func(f string) bool {
		return f == metav1.FinalizerDeleteDependents || f == metav1.FinalizerOrphanDependents || f == batchv1.JobTrackingFinalizer
	})))

	switch kind {
	case "services":
		// Another Service may have the address by now.
		if address, _, _ := unstructured.NestedString(o.Object, "spec", "clusterIP"); address != corev1.ClusterIPNone {
			remove("spec", "clusterIP")
			remove("spec", "clusterIPs")
		}
	case "pods":
		remove("spec", "nodeName")
		remove("spec", "ephemeralContainers")
	case "persistentvolumeclaims":
		remove("metadata", "annotations", "pv.kubernetes.io/bind-completed")
		remove("metadata", "annotations", "pv.kubernetes.io/bound-by-controller")
	case "persistentvolumes":
		remove("spec", "claimRef", "uid")
		remove("spec", "claimRef", "resourceVersion")
	case "jobs.batch":
		if manual, _, _ := unstructured.NestedBool(o.Object, "spec", "manualSelector"); !manual {
			remove("spec", "selector")
			for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
				remove("metadata", "labels", label)
				remove("spec", "template", "metadata", "labels", label)
			}
		}
	case "secrets":
		// The token names the account's former UID, and its controller fills in another.
		if o.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			remove("data")
			remove("metadata", "annotations", corev1.ServiceAccountUIDKey)
		}
	}
	if len(o.GetAnnotations()) == 0 {
		remove("metadata", "annotations")
	}
}

func nilIfEmpty(all []string) []string {
	if len(all) == 0 {
		return nil
	}
	return all
}

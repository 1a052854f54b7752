package crd

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
)

// The libraries are those of the newest supported Kubernetes. test/integration/api installs the
// CRD in the oldest, whose estimates of cost differ.
func TestNewestKubernetesAcceptsTheCRD(t *testing.T) {
	g := NewWithT(t)
	for _, external := range All() {
		apiextensionsv1.SetDefaults_CustomResourceDefinition(external)
		var internal apiextensions.CustomResourceDefinition
		g.Expect(apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(external, &internal, nil)).To(Succeed())

		g.Expect(validation.ValidateCustomResourceDefinition(t.Context(), &internal).ToAggregate()).To(Succeed())
	}
}

func TestFitsTheAnnotationOfClientSideApply(t *testing.T) {
	const annotationLimit = 256 << 10
	// As compact JSON. A tenth is left for the labels and annotations of whoever installs it.
	copied, err := json.Marshal(HostedControlPlane())
	NewWithT(t).Expect(len(copied)*11/10, err).To(BeNumerically("<", annotationLimit), "kubectl apply copies it to %s", corev1.LastAppliedConfigAnnotation)
}

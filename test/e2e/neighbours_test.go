//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// runController keeps another project's controller at work on the management cluster until t ends.
func runController(t *testing.T, program string, args ...string) {
	t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+os.Getenv("E2E_KUBECONFIG")), &log, &log
	NewWithT(t).Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() {
		_ = cmd.Wait() // it only ends by being killed
		if t.Failed() {
			t.Logf("%s:\n%s", program, log.Bytes()[max(0, log.Len()-8<<10):])
		}
	})
}

func readCRD(g Gomega, path string) *apiextensionsv1.CustomResourceDefinition {
	text, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	var crd apiextensionsv1.CustomResourceDefinition
	g.Expect(yaml.Unmarshal(text, &crd)).To(Succeed())
	return &crd
}

// installCRD leaves it there, as other tests may have come to watch it.
func installCRD(ctx context.Context, g Gomega, crd *apiextensionsv1.CustomResourceDefinition) {
	g.Expect(client.IgnoreAlreadyExists(kube.Create(ctx, crd))).To(Succeed())
	g.Eventually(func(g Gomega) bool {
		g.Expect(kube.Get(ctx, client.ObjectKeyFromObject(crd), crd)).To(Succeed())
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established)
	}).WithPolling(closely).Should(BeTrue())
}

// applyYAML applies one object of any kind.
func applyYAML(ctx context.Context, g Gomega, text string) *unstructured.Unstructured {
	var object unstructured.Unstructured
	g.Expect(yaml.Unmarshal([]byte(text), &object)).To(Succeed())
	// Discovery may not have a new kind yet.
	g.Eventually(kube.Apply).WithArguments(ctx, client.ApplyConfigurationFromUnstructured(&object), client.FieldOwner("e2e")).Should(Succeed())
	return &object
}

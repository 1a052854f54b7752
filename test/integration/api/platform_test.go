package api

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// testScale patches it as kubectl scale does.
func testScale(t *testing.T, c client.Client) {
	g := NewWithT(t)
	plane := decode(g, []byte(`{"apiVersion": "shardplane.io/v1alpha1", "kind": "HostedControlPlane", "metadata": {"name": "scaled", "namespace": "default"}}`))
	g.Expect(c.Create(t.Context(), plane)).To(Succeed())
	scale := func(replicas int) error {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas))
		return c.SubResource("scale").Patch(t.Context(), plane.DeepCopy(), patch)
	}
	g.Expect(scale(4)).To(Succeed())
	g.Expect(scale(0)).To(MatchError(ContainSubstring("greater than or equal to 1")))
	g.Expect(scale(16)).To(MatchError(ContainSubstring("less than or equal to 15")))
	var stored v1alpha1.HostedControlPlane
	g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(plane), &stored)).To(Succeed())
	g.Expect(stored.Spec.Components.KubeAPIServer.Replicas).To(HaveValue(BeEquivalentTo(4)))

	stored.Spec.Components.KubeScheduler = stored.Spec.Components.KubeAPIServer
	g.Expect(c.Update(t.Context(), &stored)).To(MatchError(ContainSubstring(`unknown field "spec.components.kubeScheduler.replicas"`)))
}

// testPolicyOfTheManual applies the role and the policy that the how-to shows.
func testPolicyOfTheManual(t *testing.T, c client.Client, admin *rest.Config) {
	g := NewWithT(t)
	page, err := os.ReadFile("../../../docs/how-to/access.md")
	g.Expect(err).NotTo(HaveOccurred())
	documents := []string{"{apiVersion: v1, kind: Namespace, metadata: {name: demo}}"}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(apiVersion: [a-z.]+k8s.io/.*?)```").FindAllSubmatch(page, -1) {
		documents = append(documents, strings.Split(string(block[1]), "---\n")...)
	}
	for _, document := range documents {
		var object unstructured.Unstructured
		g.Expect(yaml.Unmarshal([]byte(document), &object)).To(Succeed())
		g.Expect(c.Create(t.Context(), &object)).To(Succeed())
	}
	config := rest.CopyConfig(admin)
	config.Impersonate = rest.ImpersonationConfig{UserName: "alice", Groups: []string{"developers"}}
	alice, err := client.New(config, client.Options{Scheme: c.Scheme()})
	g.Expect(err).NotTo(HaveOccurred())
	ask := func(seconds int32, user string, groups ...string) error {
		return alice.Create(t.Context(), &v1alpha1.KubeconfigRequest{
			ObjectMeta: metav1.ObjectMeta{Namespace: "demo", GenerateName: "demo-"},
			Spec:       v1alpha1.KubeconfigRequestSpec{Plane: "demo", Identity: v1alpha1.Identity{User: user, Groups: groups}, ExpirationSeconds: seconds},
		})
	}
	refused := MatchError(ContainSubstring("ValidatingAdmissionPolicy"))
	g.Eventually(ask, time.Minute, 100*time.Millisecond).WithArguments(int32(60), "bob").Should(refused)
	g.Expect(ask(60, "alice", v1alpha1.AdminsGroup)).To(refused)
	g.Expect(ask(86400, "alice")).To(refused)
	g.Expect(ask(0, "alice")).To(Succeed())
	g.Expect(ask(60, "alice", "developers")).To(Succeed())
}

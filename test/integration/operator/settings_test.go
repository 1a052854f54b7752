package operator

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	cpo "github.com/shardplane/shardplane/control-plane-operator"
)

var spoilings = flag.Int("spoilings", 150, "how many of the ways to spoil testdata/patch.yaml to try")

func richPatch(g Gomega) []byte {
	text, err := os.ReadFile("testdata/patch.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	patch, err := yaml.YAMLToJSON(text)
	g.Expect(err).NotTo(HaveOccurred())
	return patch
}

func merging(patch []byte) *v1alpha1.PodSettings {
	return &v1alpha1.PodSettings{Patches: []v1alpha1.PodPatch{{StrategicMerge: &runtime.RawExtension{Raw: patch}}}}
}

// spoil lists JSON patch operations that each remove, repeat or replace one part of value.
func spoil(value any, pointer string) (operations []string) {
	replace := func(with ...string) {
		for _, text := range with {
			operations = append(operations, fmt.Sprintf(`{"op": "replace", "path": %q, "value": %s}`, pointer, text))
		}
	}
	below := func(key string, child any) {
		at := pointer + "/" + strings.ReplaceAll(key, "/", "~1")
		operations = append(append(operations, fmt.Sprintf(`{"op": "remove", "path": %q}`, at)), spoil(child, at)...)
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			below(key, value[key])
		}
	case []any:
		for i, item := range value {
			below(fmt.Sprint(i), item)
			operations = append(operations, fmt.Sprintf(`{"op": "copy", "from": "%s/%d", "path": "%[1]s/-"}`, pointer, i))
		}
	case string:
		replace(`""`, `"a"`, `"A b"`, `"../a"`, `"/a:b"`, `"-1"`, `"a.b"`, `"`+strings.Repeat("a", 64)+`"`)
	case float64:
		replace("-1", "0", "2", "101", "70000")
	case bool:
		replace(fmt.Sprint(!value))
	}
	return operations
}

func TestPatchesThatValidateMakePodsThatAreAccepted(t *testing.T) {
	n := newTenant(t, "unmanaged.yaml")
	rich := richPatch(n)
	accepted := func(patch []byte, what string) bool {
		n.hcp.Spec.Components.KubeScheduler = merging(patch)
		var rendered bytes.Buffer
		if cpo.Render(&rendered, n.hcp) != nil {
			return false
		}
		objects, err := decode(&rendered)
		n.Expect(err).NotTo(HaveOccurred())
		workload := objects[len(objects)-1]
		n.Expect(workload.GetKind() + "/" + workload.GetName()).To(Equal("Deployment/kube-scheduler"))
		pod := n.offspring(workload)[0]
		for _, err := range []error{
			kube.Create(n.ctx, pod, client.DryRunAll, client.FieldValidation("Strict")),
			kube.Apply(n.ctx, client.ApplyConfigurationFromUnstructured(workload), client.DryRunAll, client.FieldOwner("test")),
		} {
			if err != nil {
				t.Errorf("%s: %v", what, err)
			}
		}
		return true
	}
	n.Expect(accepted(rich, "unspoilt")).To(BeTrue(), func() string { return cpo.CheckPodSettings(n.hcp).ToAggregate().Error() })

	var tree any
	n.Expect(json.Unmarshal(rich, &tree)).To(Succeed())
	operations := spoil(tree, "")
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(operations), func(i, j int) { operations[i], operations[j] = operations[j], operations[i] })
	operations = operations[:min(len(operations), *spoilings)]
	var valid int
	for _, operation := range operations {
		patch, err := jsonpatch.DecodePatch([]byte("[" + operation + "]"))
		n.Expect(err).NotTo(HaveOccurred())
		spoilt, err := patch.Apply(rich)
		n.Expect(err).NotTo(HaveOccurred())
		if accepted(spoilt, operation) {
			valid++
		}
	}
	t.Logf("%d of %d patches validate", valid, len(operations))
	n.Expect(valid).To(And(BeNumerically(">", len(operations)/10), BeNumerically("<", len(operations)*9/10)))
}

func TestOperatorAppliesPodSettingsAndRefusesBadOnes(t *testing.T) {
	operator, n := startOperator(t), newTenant(t, "sharded.yaml")
	patch := bytes.Replace(richPatch(n), []byte(`"kube-scheduler"`), []byte(`"etcd"`), 1)
	n.hcp.Spec.Etcd.Managed.Pods = merging(patch)
	n.founded()
	set := &appsv1.StatefulSet{ObjectMeta: n.meta("etcd")}
	n.Expect(n.get(set)).To(Succeed())
	n.Expect(set.Spec.Template.Spec.Containers).To(ContainElement(HaveField("Name", "agent")))

	before, written := n.made(n), len(operator.writesTo(n.ns))
	edit := func(patch []byte, want string) {
		n.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.Etcd.Managed.Pods = merging(patch) })
		n.Eventually(n.condition(v1alpha1.ConditionValidConfiguration)).Should(HavePrefix(want))
		n.Expect(n.made(n)).To(Equal(before))
	}
	const refused = "False InvalidSpec: spec.etcd.managed.pods.patches[0]: Forbidden: "
	edit([]byte(`{"spec": {"hostname": "a"}}`), refused+"spec.hostname: cannot be changed")
	edit([]byte(`{"spec": {"overhead": {"cpu": "1e-999999999"}}}`), refused+"spec.overhead.cpu")
	edit(patch, "True")
	n.Expect(operator.writesTo(n.ns)[written:]).NotTo(ContainElement(ContainSubstring("statefulsets")), "the server's defaults are taken for drift")
}

package gitops

import (
	"maps"
	"os"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

type object = map[string]any

type health struct {
	flux kstatus.Status
	argo string
}

var (
	healthy     = health{kstatus.CurrentStatus, "Healthy"}
	resting     = health{kstatus.CurrentStatus, "Suspended"}
	progressing = health{kstatus.InProgressStatus, "Progressing"}
	healing     = health{kstatus.InProgressStatus, "Degraded"}
	failed      = health{kstatus.FailedStatus, "Degraded"}
)

// The keys are those of the statuses that the operator's own tests write down, for generation 2.
var want = map[string]health{
	"healthy":                       healthy,
	"with an unsupported field":     healthy,
	"with an overdue backup":        healthy,
	"founding":                      progressing,
	"restarting":                    progressing,
	"without an apiserver":          progressing,
	"without an address":            progressing,
	"after a failed read":           progressing,
	"hibernating":                   progressing,
	"deleting":                      progressing,
	"without a member":              healing,
	"replacing a member":            healing,
	"without a quorum":              failed,
	"rolled back":                   failed,
	"refused":                       failed,
	"without its record":            failed,
	"paused without a member":       failed,
	"paused":                        resting,
	"paused from the start":         resting,
	"quiesced":                      resting,
	"hibernated":                    resting,
	"hibernated without an address": resting,
}

func TestStatusesOfTheOperator(t *testing.T) {
	statuses := read[object](t, "../../internal/reconcile/conditions/testdata/statuses.yaml")
	NewWithT(t).Expect(slices.Sorted(maps.Keys(statuses))).To(Equal(slices.Sorted(maps.Keys(want))))
	for name, status := range statuses {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(judge(t, 2, status)).To(Equal(want[name]))
			g.Expect(judge(t, 3, status)).To(Equal(progressing), "after an edit that the operator has yet to see")
		})
	}
}

func TestPlaneThatNoOperatorHasSeen(t *testing.T) {
	g, crd := NewWithT(t), read[object](t, "../../api/v1alpha1/crd/hostedcontrolplanes.yaml")
	versions, _, err := unstructured.NestedSlice(crd, "spec", "versions")
	g.Expect(err).NotTo(HaveOccurred())
	status, _, err := unstructured.NestedMap(versions[0].(object), "schema", "openAPIV3Schema", "properties", "status", "default")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(judge(t, 1, status)).To(Equal(progressing))
}

func read[T any](t *testing.T, path string) (value T) {
	data, err := os.ReadFile(path)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	NewWithT(t).Expect(yaml.Unmarshal(data, &value)).To(Succeed())
	return value
}

func judge(t *testing.T, generation int64, status any) health {
	plane := object{"apiVersion": "shardplane.io/v1alpha1", "kind": "HostedControlPlane", "metadata": object{"generation": generation}, "status": status}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: plane})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return health{result.Status, argoHealth(t, plane)}
}

// argoHealth runs the check as Argo CD does: with the plane as the global obj, and without the string library.
func argoHealth(t *testing.T, plane object) string {
	g, patch := NewWithT(t), read[struct{ Data map[string]string }](t, "../../deploy/argocd-health.yaml")
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	vm.Pop(lua.OpenBase(vm))
	vm.SetGlobal("obj", toLua(vm, plane))
	g.Expect(vm.DoString(patch.Data["resource.customizations.health.shardplane.io_HostedControlPlane"])).To(Succeed())
	result := vm.CheckTable(-1)
	g.Expect(lua.LVAsString(result.RawGetString("message"))).NotTo(BeEmpty())
	return result.RawGetString("status").String()
}

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
	case object:
		for key, item := range value {
			table.RawSetString(key, toLua(vm, item))
		}
	default:
		vm.RaiseError("a status has no %T", value)
	}
	return table
}

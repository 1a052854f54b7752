package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// caseFile is a file in testdata/cases: a plane, and edits of it.
type caseFile struct {
	// Spec is what every case starts from.
	Spec json.RawMessage
	// Update makes each case an update of that plane, not a new one.
	Update bool
	// Status is the plane's before an update.
	Status *v1alpha1.HostedControlPlaneStatus
	Cases  []editCase
}

type editCase struct {
	Name string
	// Set maps dotted paths to new values. Null drops a field.
	Set map[string]json.RawMessage
	// Refused is "field: part of the message". Without it the edit must be accepted.
	Refused string
	// Offline replaces Refused where the CLI has better words.
	Offline string
}

func TestAPIServer(t *testing.T) {
	for _, version := range testenv.Versions() {
		t.Run(version, func(t *testing.T) {
			g := NewWithT(t)
			config := testenv.APIServer(t, testenv.Options{
				Version: version,
				CRDs:    crd.All(),
			})
			scheme := runtime.NewScheme()
			g.Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
			c, err := client.New(config, client.Options{Scheme: scheme, FieldValidation: "Strict"})
			g.Expect(err).NotTo(HaveOccurred())

			files, err := filepath.Glob("testdata/cases/*.yaml")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(files).NotTo(BeEmpty())
			for _, path := range files {
				t.Run(filepath.Base(path), func(t *testing.T) { runCases(t, c, path) })
			}
			t.Run("a Go client", func(t *testing.T) { testGoClient(t, c) })
			t.Run("the largest spec", func(t *testing.T) { testLargestSpec(t, c) })
			t.Run("the scale subresource", func(t *testing.T) { testScale(t, c) })
			t.Run("a policy on KubeconfigRequests", func(t *testing.T) { testPolicyOfTheManual(t, c, config) })
			t.Run("printer columns", func(t *testing.T) { testColumns(t, c, config) })
		})
	}
}

// runCases shows that the API server and offline validation give each case the expected verdict.
func runCases(t *testing.T, c client.Client, path string) {
	g := NewWithT(t)
	text, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	var file caseFile
	g.Expect(yaml.UnmarshalStrict(text, &file)).To(Succeed())
	base := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, "namespace": "default"}, "spec": %s}`,
		v1alpha1.GroupVersion, v1alpha1.Kind, strings.TrimSuffix(filepath.Base(path), ".yaml"), file.Spec)

	stored := decode(g, base)
	var old *manifest.File
	if file.Update {
		g.Expect(c.Create(t.Context(), stored)).To(Succeed())
		old, err = manifest.Read(bytes.NewReader(base), "old")
		g.Expect(err).NotTo(HaveOccurred())
	}
	if file.Status != nil {
		stored.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(file.Status)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(c.Status().Update(t.Context(), stored)).To(Succeed())
		old.Plane.Status = *file.Status
	}

	for _, tc := range file.Cases {
		t.Run(tc.Name, func(t *testing.T) {
			g := NewWithT(t)
			edited := tc.apply(g, base)
			plane := decode(g, edited)
			read, offline := manifest.Read(bytes.NewReader(edited), "new")
			var online error
			if file.Update {
				g.Expect(offline).NotTo(HaveOccurred(), "an update must be valid as a new plane")
				plane.SetResourceVersion(stored.GetResourceVersion())
				online, offline = c.Update(t.Context(), plane, client.DryRunAll), read.CheckUpdate(old)
			} else {
				online = c.Create(t.Context(), plane, client.DryRunAll)
			}
			if tc.Refused == "" {
				g.Expect(online).NotTo(HaveOccurred())
				g.Expect(offline).NotTo(HaveOccurred())
				g.Expect(typed(g, plane).Spec).To(BeComparableTo(read.Plane.Spec), "both apply the same defaults")
				return
			}
			expectProblem(g, serverProblems(g, online), tc.Refused)
			var invalid *manifest.InvalidError
			g.Expect(errors.As(offline, &invalid)).To(BeTrue(), "offline validation returned %v", offline)
			if tc.Offline == "" {
				tc.Offline = tc.Refused
			}
			expectProblem(g, invalid.Problems, tc.Offline)
		})
	}
}

func (tc editCase) apply(g Gomega, plane []byte) []byte {
	for path, value := range tc.Set {
		pointer := "/" + strings.ReplaceAll(path, ".", "/")
		operations := fmt.Sprintf(`{"op": "remove", "path": %q}`, pointer)
		drop := string(value) == "null"
		if !drop {
			operations += fmt.Sprintf(`, {"op": "add", "path": %q, "value": %s}`, pointer, value)
		}
		patch, err := jsonpatch.DecodePatch([]byte("[" + operations + "]"))
		g.Expect(err).NotTo(HaveOccurred())
		plane, err = patch.ApplyWithOptions(plane, &jsonpatch.ApplyOptions{AllowMissingPathOnRemove: !drop, EnsurePathExistsOnAdd: true})
		g.Expect(err).NotTo(HaveOccurred())
	}
	return plane
}

func decode(g Gomega, data []byte) *unstructured.Unstructured {
	var u unstructured.Unstructured
	g.Expect(u.UnmarshalJSON(data)).To(Succeed())
	return &u
}

func typed(g Gomega, u *unstructured.Unstructured) *v1alpha1.HostedControlPlane {
	var plane v1alpha1.HostedControlPlane
	g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &plane)).To(Succeed())
	return &plane
}

func serverProblems(g Gomega, err error) []manifest.Problem {
	var status *apierrors.StatusError
	g.Expect(errors.As(err, &status) && apierrors.IsInvalid(err)).To(BeTrue(), "the API server returned %v", err)
	var problems []manifest.Problem
	for _, cause := range status.Status().Details.Causes {
		g.Expect(cause.Message).NotTo(ContainSubstring("evaluating rule"), "a rule failed to run")
		problems = append(problems, manifest.Problem{Where: cause.Field, Message: cause.Message})
	}
	return problems
}

func expectProblem(g Gomega, problems []manifest.Problem, want string) {
	where, message, _ := strings.Cut(want, ": ")
	g.Expect(problems).To(ContainElement(And(HaveField("Where", where), HaveField("Message", ContainSubstring(message)))))
}

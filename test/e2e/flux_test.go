//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/test/internal/schemaless"
)

const (
	kustomization = `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: planes, namespace: %[1]s}
spec:
  sourceRef: {kind: GitRepository, name: planes}
  targetNamespace: %[1]s
  interval: 1h
  timeout: 10m
  prune: true
  wait: true`

	// repository is as Flux's source-controller leaves one. The test stands in for that.
	repository = `
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: planes, namespace: %s}
status:
  artifact: {url: %q, revision: %q, digest: "sha256:%x"}`

	// The CRD admits this, and the operator refuses it.
	forbiddenPatch = `
  components:
    etcd: {patches: [{strategicMerge: {spec: {hostNetwork: true}}}]}
`
)

// flux is a Kustomization that holds the plane.
type flux struct {
	manifest      string
	kustomization *unstructured.Unstructured
}

// TestFlux has the real kustomize-controller apply a plane, and wait for its health.
func TestFlux(t *testing.T) {
	const file = "testdata/small.yaml"
	g, p, dir := NewWithT(t), newHosted(t, file), os.Getenv("FLUX_DIR")
	installCRD(p.ctx, g, readCRD(g, filepath.Join(dir, "crd.yaml")))
	for kind, plural := range map[string]string{"GitRepository": "gitrepositories", "OCIRepository": "ocirepositories", "Bucket": "buckets"} {
		installCRD(p.ctx, g, schemaless.CRD("source.toolkit.fluxcd.io", kind, plural))
	}
	runController(t, filepath.Join(dir, "kustomize-controller"), "--metrics-addr=0", "--health-addr=0")
	manifest, err := os.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())
	f := flux{string(manifest), applyYAML(p.ctx, g, fmt.Sprintf(kustomization, p.ns))}
	p.live(t, []step{
		{name: "waits until a new plane serves", run: func(g *WithT, p *hosted) {
			f.commitAndAwait(g, p, "first", f.manifest)
			g.Expect(configMaps.write(p.ctx, p.api(g), "served")).To(Succeed())
		}},
		{name: "waits until an edit has rolled out", run: func(g *WithT, p *hosted) {
			before := p.uids(g, "etcd")
			f.commitAndAwait(g, p, "second", f.manifest+"      quota: 256Mi\n")
			g.Expect(alike(before, p.uids(g, "etcd"))).To(BeEmpty())
		}},
		{name: "fails a spec that is refused, without waiting for its timeout", run: func(g *WithT, p *hosted) {
			f.commit(g, p, "third", f.manifest+forbiddenPatch)
			g.Eventually(f.ready).WithArguments(p).Should(And(HavePrefix("False HealthCheckFailed"), ContainSubstring("stalled")))
		}},
		{name: "deletes the plane", run: func(g *WithT, p *hosted) {
			g.Expect(kube.Delete(p.ctx, f.kustomization)).To(Succeed())
			for _, object := range []client.Object{f.kustomization, p.hcp.DeepCopy()} {
				g.Eventually(kube.Get).WithArguments(p.ctx, client.ObjectKeyFromObject(object), object).Should(MatchError(HaveSuffix("not found")))
			}
		}},
	})
}

// commit serves the manifest as a new revision until the step ends.
func (f flux) commit(g Gomega, p *hosted, revision, manifest string) {
	var artifact bytes.Buffer
	zipped := gzip.NewWriter(&artifact)
	files := tar.NewWriter(zipped)
	g.Expect(files.AddFS(fstest.MapFS{"plane.yaml": {Data: []byte(manifest), Mode: 0o644}})).To(Succeed())
	g.Expect(files.Close()).To(Succeed())
	g.Expect(zipped.Close()).To(Succeed())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(artifact.Bytes()) }))
	p.t.Cleanup(server.Close)
	applyYAML(p.ctx, g, fmt.Sprintf(repository, p.ns, server.URL+"/artifact.tar.gz", revision, sha256.Sum256(artifact.Bytes())))
}

// commitAndAwait fails if Flux calls the revision ready before the plane is.
func (f flux) commitAndAwait(g *WithT, p *hosted, revision, manifest string) {
	f.commit(g, p, revision, manifest)
	g.Eventually(f.ready).WithArguments(p).WithPolling(closely).Should(Equal("True ReconciliationSucceeded: Applied revision: " + revision))
	g.Expect(p.condition(v1alpha1.ConditionReady)(g)).To(HavePrefix("True"))
}

func (f flux) ready(g Gomega, p *hosted) string {
	g.Expect(kube.Get(p.ctx, client.ObjectKeyFromObject(f.kustomization), f.kustomization)).To(Succeed())
	var seen struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(f.kustomization.Object, &seen)).To(Succeed())
	c := meta.FindStatusCondition(seen.Status.Conditions, "Ready")
	g.Expect(c).NotTo(BeNil())
	return strings.TrimSpace(fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message))
}

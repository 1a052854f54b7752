package local_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
)

// sample is a kind, and what its objects need beside their metadata.
type sample struct {
	apiVersion, kind string
	clusterScoped    bool
	body             string
}

var (
	aConfigMap   = sample{apiVersion: "v1", kind: "ConfigMap", body: "data: {a: b}"}
	aSecret      = sample{apiVersion: "v1", kind: "Secret", body: "stringData: {a: " + secretValue + "owned}"}
	aTemplate    = sample{apiVersion: "v1", kind: "PodTemplate", body: "template: {spec: {containers: [{name: a, image: a}]}}"}
	aLease       = sample{apiVersion: "coordination.k8s.io/v1", kind: "Lease"}
	aClusterRole = sample{apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", clusterScoped: true}
	aWidget      = sample{apiVersion: "example.test/v1", kind: "Widget", body: "spec: {large: 9007199254740993}"}
	widgetCRD    = sample{apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", clusterScoped: true, body: `spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`}
	gadgetAPI = sample{apiVersion: "apiregistration.k8s.io/v1", kind: "APIService", clusterScoped: true, body: `spec:
  {group: elsewhere.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: none}}`}
)

func (p *plane) resource(s sample) dynamic.ResourceInterface {
	kind := schema.FromAPIVersionAndKind(s.apiVersion, s.kind)
	all := dynamic.NewForConfigOrDie(p.config()).Resource(kind.GroupVersion().WithResource(strings.ToLower(s.kind) + "s"))
	if s.clusterScoped {
		return all
	}
	return all.Namespace(namespace)
}

// put creates an object or changes its owners, and returns a reference to it.
func (p *plane) put(s sample, name string, owners ...metav1.OwnerReference) metav1.OwnerReference {
	p.t.Helper()
	text := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s", s.apiVersion, s.kind, name, s.body)
	object := &unstructured.Unstructured{}
	p.Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
	object.SetOwnerReferences(owners)
	var stored *unstructured.Unstructured
	p.Eventually(func() (err error) { // a new custom kind is served after a moment
		stored, err = p.resource(s).Apply(p.ctx(), name, object, metav1.ApplyOptions{FieldManager: "test"})
		return err
	}).Should(Succeed())
	return metav1.OwnerReference{APIVersion: s.apiVersion, Kind: s.kind, Name: name, UID: stored.GetUID()}
}

func (p *plane) fetch(s sample, name string) (*unstructured.Unstructured, error) {
	return p.resource(s).Get(p.ctx(), name, metav1.GetOptions{})
}

// splice gives a backup another's snapshot of one shard, as if that had been read so much earlier or later.
func (p *plane) splice(into, from, shard string) {
	p.t.Helper()
	other, err := archive.Decode(p.read(filepath.Join(from, archive.ManifestName)))
	p.Expect(err).NotTo(HaveOccurred())
	i := slices.IndexFunc(other.Shards, func(s archive.Shard) bool { return s.Name == shard })
	file := other.Shards[i].Snapshot.File
	p.write(filepath.Join(into, file), p.read(filepath.Join(from, file)))
	p.forge(into, func(m *archive.Manifest) { m.Shards[i] = other.Shards[i] })
}

func TestARestoreKeepsObjectsWhoseOwnersTheBackupLacks(t *testing.T) {
	t.Parallel()
	const noCollector = "configuration: {controllerManager: {flags: {enable-garbage-collector: 'false'}}}"
	p := planeOf(t, shardOf("maps", "", "configmaps", "secrets"), shardOf("templates", "", "podtemplates"), leasesInMemory)
	p.say(noCollector)
	p.up()
	key, store := p.newKey(), t.TempDir()
	remove := func(s sample, name string, policy metav1.DeletionPropagation) {
		p.Expect(p.resource(s).Delete(p.ctx(), name, metav1.DeleteOptions{PropagationPolicy: &policy})).To(Succeed())
	}
	p.put(widgetCRD, "widgets.example.test")
	p.put(gadgetAPI, "v1.elsewhere.test")
	gadget := metav1.OwnerReference{APIVersion: "elsewhere.test/v1", Kind: "Gadget", Name: "remote", UID: "1"}
	lease, steady, gone := p.put(aLease, "fleeting"), p.put(aWidget, "steady"), p.put(aClusterRole, "gone")
	p.put(aWidget, "replaced")
	p.put(aWidget, "of-a-lease", lease)
	p.put(aConfigMap, "of-a-lease", lease)
	p.put(aConfigMap, "of-a-former-owner", p.put(aTemplate, "former"))
	p.put(aConfigMap, "of-a-dying-owner", p.put(aTemplate, "dying"))
	p.put(aConfigMap, "untouched", steady, gadget)
	p.put(aConfigMap, "abandoned", gone)
	remove(aClusterRole, "gone", metav1.DeletePropagationBackground)
	early := p.backUp(key, store)

	remove(aWidget, "replaced", metav1.DeletePropagationBackground)
	widget := p.put(aWidget, "new")
	p.put(aConfigMap, "of-a-new-owner", widget)
	p.put(aConfigMap, "of-a-replaced-owner", p.put(aWidget, "replaced"))
	p.put(aConfigMap, "of-a-cluster-role", p.put(aClusterRole, "new"))
	p.put(aConfigMap, "of-three", gone, steady, widget)
	p.put(aSecret, "owned", widget)
	url := p.backUp(key, store)

	p.put(aConfigMap, "of-a-former-owner")
	p.put(aConfigMap, "of-a-dying-owner")
	remove(aTemplate, "former", metav1.DeletePropagationBackground)
	remove(aTemplate, "dying", metav1.DeletePropagationForeground)
	p.splice(url, early, "default")
	p.splice(url, p.backUp(key, store), "templates")
	p.forge(url, func(m *archive.Manifest) { m.Shards[3].Snapshot = nil })
	untouched, err := p.fetch(aConfigMap, "untouched")
	p.Expect(err).NotTo(HaveOccurred())

	expectRepaired := func(p *plane, said string) {
		p.t.Helper()
		// This shows that the collector has run, and that it still takes what it should.
		p.Eventually(func() error { _, err := p.fetch(aConfigMap, "abandoned"); return err }).
			Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
		p.startFamilies().check()
		repaired := []struct {
			sample
			name, lost string
			kept       []metav1.OwnerReference
		}{
			{aConfigMap, "of-a-new-owner", "Widget/new", nil},
			{aConfigMap, "of-a-replaced-owner", "Widget/replaced", nil},
			{aConfigMap, "of-a-cluster-role", "ClusterRole/new", nil},
			{aConfigMap, "of-a-former-owner", "PodTemplate/former", nil},
			{aConfigMap, "of-a-dying-owner", "PodTemplate/dying", nil},
			{aConfigMap, "of-a-lease", "Lease/fleeting", nil},
			{aConfigMap, "of-three", "ClusterRole/gone,Widget/new", []metav1.OwnerReference{steady}},
			{aWidget, "of-a-lease", "Lease/fleeting", nil},
			{aSecret, "owned", "Widget/new", nil},
		}
		for _, want := range repaired {
			object, err := p.fetch(want.sample, want.name)
			p.Expect(err).NotTo(HaveOccurred())
			p.Expect(object.GetOwnerReferences()).To(Equal(want.kept), want.name)
			p.Expect(object.GetAnnotations()).To(HaveKeyWithValue("restore.shardplane.io/removed-owners", want.lost))
			p.Expect(said).To(ContainSubstring("%s default/%s (owned by %s)", want.kind, want.name, want.lost))
		}
		p.Expect(said).To(ContainSubstring("repaired %d objects", len(repaired)))
		p.Expect(p.fetch(aConfigMap, "untouched")).To(Equal(untouched))
		p.Expect(p.fetch(aConfigMap, "of-three")).To(HaveField("Object", HaveKeyWithValue("data", HaveKeyWithValue("a", "b"))))
		p.Expect(p.fetch(aWidget, "of-a-lease")).To(HaveField("Object",
			HaveKeyWithValue("spec", HaveKeyWithValue("large", int64(9007199254740993)))))
		p.expectSecretsRead()
		p.Expect(p.filesWith(secretValue)).To(BeEmpty())
	}

	p.edit("  "+noCollector+"\n", "")
	p.step("in place", func(p *plane) {
		p.up()
		expectRepaired(p, p.run(key.restoreArgs(url)...))
	})
	p.down()

	t.Run("into another layout, from the first release's manifest", func(t *testing.T) {
		q := planeOf(t, shardOf("vault", "", "secrets"))
		q.forge(url, func(m *archive.Manifest) {
			for i, s := range m.Shards {
				m.Shards[i] = archive.Shard{
					Name: s.Name, Kinds: s.Kinds, StartRevision: s.StartRevision, Since: s.Since, Revision: s.Revision, Snapshot: s.Snapshot,
				}
			}
		})
		q.up(key.opening(url)...)
		expectRepaired(q, q.status().Restore.Message)
	})

	t.Run("from the snapshot of one shard", func(t *testing.T) {
		q := planeOf(t)
		snapshot := q.unseal(q.read(filepath.Join(url, "shard-default.db.zst.age")), key)
		q.up("--restore", q.write(filepath.Join(t.TempDir(), "default.db"), snapshot))
		q.startFamilies().check()
		q.Expect(q.fetch(aWidget, "of-a-lease")).To(HaveField("GetOwnerReferences()", BeEmpty()))
		q.Expect(q.status().Restore.Message).To(ContainSubstring("repaired 1 object "))
	})
}

func TestSecretsOfAPluginAreBackedUpBeforeTheirOwners(t *testing.T) {
	t.Parallel()
	p := planeOf(t, shardOf("templates", "", "podtemplates"))
	p.say(fmt.Sprintf("encryption: {type: KMS, kms: {name: vault, endpoint: %q}}", p.startPlugin().endpoint))
	failpoints, key := p.withFailpoints(), p.newKey()
	p.up()
	p.put(aSecret, "owned")

	// The smaller shard's snapshot would otherwise be begun first.
	p.write(filepath.Join(failpoints, "backup-reading-templates"), []byte("1ms"))
	reached := p.arm("backup-reading-default", failpoints)
	backup := p.begin(p.command(key.backupArgs(t.TempDir())...))
	p.Eventually(reached).Should(BeTrue())
	p.Eventually(threads.Stopped).WithArguments(backup.cmd.Process.Pid).Should(Succeed())
	p.Expect(filepath.Join(failpoints, "backup-reading-templates.reached")).NotTo(BeAnExistingFile())
	owner := p.put(aTemplate, "new")
	p.put(aSecret, "owned", owner)
	p.signal(backup.cmd.Process.Pid, syscall.SIGCONT)

	said := p.run(key.restoreArgs(backup.result())...)
	p.Expect(said).To(MatchRegexp(`the owner references of \d+ Secrets? were not checked`))
	p.startFamilies().check()
	p.Expect(p.fetch(aSecret, "owned")).To(HaveField("GetOwnerReferences()", ConsistOf(owner)))
}

package components

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/backuppods"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const withWorkloadIdentity = `backups: {serviceAccountAnnotations: {example.com/role: "arn:aws:iam::1:role/a"}}` + twoShards

var fromClaim = v1alpha1.Restore{From: "pvc://safe/a/b", SecretName: "store", IdentitySecretName: "key"}

// errand is the objects of a backup or a restore.
type errand struct {
	workload string
	template corev1.PodTemplateSpec
	account  *corev1.ServiceAccount
	// grants are written as "VERBS RESOURCE/NAME".
	grants []string
}

func (h *history) errand(name string) (e errand) {
	plan, _, err := Build(h.in)
	h.Expect(err).NotTo(HaveOccurred())
	for _, object := range plan.Objects() {
		if !strings.HasPrefix(object.GetName(), name) {
			continue
		}
		switch o := object.(type) {
		case *batchv1.Job:
			e.workload, e.template = o.Name, o.Spec.Template
		case *appsv1.Deployment:
			e.workload, e.template = o.Name, o.Spec.Template
		case *corev1.ServiceAccount:
			e.account = o
		case *rbacv1.Role:
			for _, rule := range o.Rules {
				h.Expect(rule.ResourceNames).NotTo(BeEmpty(), "a rule without names is for every object")
				for _, name := range rule.ResourceNames {
					e.grants = append(e.grants, fmt.Sprintf("%s %s/%s", strings.Join(rule.Verbs, ","), strings.Join(rule.Resources, ","), name))
				}
			}
		}
	}
	return e
}

func (h *history) orderBackup(id string) {
	h.in.Plane.Record.Backups.Running = &record.BackupRun{ID: id, Settings: v1alpha1.BackupSettings{To: "pvc://safe/a", SecretName: "store"}}
}

func TestBackupAndRestorePodsAreRestrictedWithTheirClaimAndAccount(t *testing.T) {
	h := newHistory(t, withWorkloadIdentity)
	h.Expect([]errand{h.errand(backuppods.BackupName), h.errand(seeds.Name)}).To(HaveEach(BeZero()))
	h.orderBackup("1234567") // which YAML would take for a number
	h.in.Plane.Record.Restore = record.NewRestore(fromClaim, time.Now())
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	h.Expect(err).NotTo(HaveOccurred())
	for name, readOnly := range map[string]bool{backuppods.BackupName: false, seeds.Name: true} {
		e := h.errand(name)
		pod := e.template.Spec
		results := evaluator.EvaluatePod(psa.LevelVersion{Level: psa.LevelRestricted, Version: psa.LatestVersion()}, &e.template.ObjectMeta, &pod)
		h.Expect(results).To(HaveEach(HaveField("Allowed", true)), name)
		h.Expect(pod.ServiceAccountName).To(Equal(e.account.Name))
		h.Expect(e.account.Annotations).To(HaveKeyWithValue("example.com/role", "arn:aws:iam::1:role/a"))
		h.Expect(pod.Volumes[len(pod.Volumes)-1].PersistentVolumeClaim).To(HaveField("ClaimName", "safe"))
		h.Expect(pod.Containers[0].VolumeMounts).To(ContainElement(And(HaveField("Name", "backups"), HaveField("ReadOnly", readOnly))))
	}
}

func TestBackupAndRestorePodsMayTouchOnlyWhatTheyNeed(t *testing.T) {
	h := newHistory(t, twoShards)
	rec := h.in.Plane.Record
	both := []string{"get hostedcontrolplanes/" + h.in.Plane.Name, "get configmaps/shardplane-record", "get configmaps/etcd-trust", "get secrets/store"}

	h.orderBackup("a")
	h.Expect(h.errand(backuppods.BackupName).grants).To(ConsistOf(append(both,
		"get configmaps/etcd-events-trust", "get configmaps/etcd-pods-trust", "get secrets/etcd-root-client-tls",
		"get secrets/service-account-key", "get secrets/encryption-keys", "get secrets/root-ca", "get secrets/root-ca-next", "get secrets/front-proxy-signer", "get secrets/front-proxy-signer-next",
		"get,update leases/etcd-defrag-controller-leader-elect", "get,update leases/etcd-defrag-events-leader-elect", "get,update leases/etcd-defrag-pods-leader-elect",
	)))

	reader := slices.Concat(both, []string{"get secrets/key", "get secrets/etcd-server-tls", "get,update secrets/shardplane-restore"})
	rec.Restore = record.NewRestore(fromClaim, time.Now())
	h.Expect(h.errand(seeds.Name).grants).To(ConsistOf(reader))
	rec.Restore = record.NewRestoreInPlace("request", fromClaim, h.in.Plane.Spec, time.Now())
	h.Expect(h.errand(seeds.Name).grants).To(ConsistOf(append(reader, "get secrets/service-account-key")))
}

func TestAJobWhoseTemplateWouldChangeIsAnotherJob(t *testing.T) {
	h, seen := newHistory(t, twoShards), map[string]bool{}
	for _, change := range []func(){
		func() { h.orderBackup("a") },
		func() { h.orderBackup("b") },
		func() { h.in.Fleet.ToolsImage = "tools:v2" },
		func() { h.edit("nodeSelector: {a: b}" + twoShards) },
		func() { h.edit("tolerations: [{operator: Exists}]" + twoShards) },
		func() { h.edit("components: {backup: {labels: {a: b}}}" + twoShards) },
	} {
		change()
		e := h.errand(backuppods.BackupName)
		h.Expect(seen).NotTo(HaveKey(e.workload))
		seen[e.workload] = true
	}
}

func TestBackupsAndRestoresTakeTheirOwnSettings(t *testing.T) {
	h := newHistory(t, "components: {backup: {labels: {for: backup}}, restore: {labels: {for: restore}}}"+twoShards)
	h.orderBackup("a")
	h.in.Plane.Record.Restore = record.NewRestore(fromClaim, time.Now())
	h.Expect(h.errand(backuppods.BackupName).template.Labels).To(HaveKeyWithValue("for", "backup"))
	h.Expect(h.errand(seeds.Name).template.Labels).To(HaveKeyWithValue("for", "restore"))
	h.Expect(h.errand(backuppods.BackupName).template.Spec.PriorityClassName).To(Equal("shardplane-maintenance"))
}

func TestOnlyTheRestoreOfANewPlaneReadsTheFormerKeys(t *testing.T) {
	h := newHistory(t, "encryption: {formerConfiguration: {name: theirs, key: file}}"+twoShards)
	h.in.Plane.Record.Restore = record.NewRestore(fromClaim, time.Now())
	h.Expect(h.errand(seeds.Name).grants).To(ContainElement("get secrets/theirs"))
	h.in.Plane.Record.Restore.Request = "in place"
	h.Expect(h.errand(seeds.Name).grants).To(And(ContainElement("get secrets/key"), Not(ContainElement("get secrets/theirs"))))
}

func TestTheRecorderRunsAsABackupDoesOnceThePlaneIsComplete(t *testing.T) {
	h := newHistory(t, `backups: {to: "s3://bucket/$(HOME)", secretName: store, unencrypted: true, continuous: {}}`+"\ncomponents: {backup: {labels: {for: backup}}}"+twoShards)
	h.in.Plane.Record.Completed = false
	h.Expect(h.errand(backuppods.RecorderName)).To(BeZero())
	h.in.Plane.Record.Completed = true
	recorder, backup := h.errand(backuppods.RecorderName).template, h.errand(backuppods.BackupName)
	h.Expect(recorder.Labels).To(And(HaveKeyWithValue("app", backuppods.BackupName), HaveKeyWithValue("for", "backup")))
	h.Expect(recorder.Spec.ServiceAccountName).To(Equal(backup.account.Name))
	h.Expect(backup.grants).To(ContainElements("get secrets/store", "get secrets/encryption-keys"))
	h.Expect(recorder.Spec.Containers[0].Args).To(ContainElement(ContainSubstring(`bucket/\u0024(HOME)`)), "kubelet expands nothing")
	plan, _, err := Build(h.in)
	h.Expect(err).NotTo(HaveOccurred())
	h.Expect(plan.Objects()).To(ContainElement(HaveField("GetName()", "shardplane-egress-store")))
}

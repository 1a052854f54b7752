//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

const (
	backupName  = "shardplane-backup"
	restoreName = "shardplane-restore"
	// The user's Secrets.
	storeSecret    = "store"
	identitySecret = "backup-key"
)

// vault is where backups go, and the key to them.
type vault struct {
	s3                     *testenv.S3Server
	identity, identityFile string
	recipient              string
}

// newVault serves S3 at the address of the node that the test runs on. A restricted pod cannot reach a node's loopback.
func newVault(t *testing.T) *vault {
	t.Helper()
	g := NewWithT(t)
	g.Expect(os.Getenv("E2E_CLUSTER")).NotTo(BeEmpty(), "this test serves S3 on a node, so it needs the cluster of hack/cluster")
	var node corev1.Node
	g.Expect(kube.Get(t.Context(), client.ObjectKey{Name: "node1"}, &node)).To(Succeed())
	var address corev1.NodeAddress
	g.Expect(node.Status.Addresses).To(ContainElement(HaveField("Type", corev1.NodeInternalIP), &address))
	key := newIdentity(g)
	v := &vault{
		s3:       testenv.S3(t, testenv.S3Options{Address: address.Address, TLS: true}),
		identity: key.String(), identityFile: filepath.Join(t.TempDir(), "key.txt"), recipient: key.Recipient().String(),
	}
	g.Expect(os.WriteFile(v.identityFile, []byte(v.identity), 0o600)).To(Succeed())
	return v
}

func newIdentity(g Gomega) *age.X25519Identity {
	key, err := age.GenerateX25519Identity()
	g.Expect(err).NotTo(HaveOccurred())
	return key
}

// admit gives the plane's namespace the store's credentials and the identity.
func (v *vault) admit(g Gomega, p *hosted) {
	p.putSecret(g, storeSecret, v.s3.SecretData())
	p.putIdentity(g, v.identity)
}

func (v *vault) prefix() string { return "s3://" + v.s3.Bucket + "/fleet" }

// backUp returns the URL of a new backup in S3.
func (v *vault) backUp(g Gomega, p *hosted, flags ...string) string {
	url, err := p.command("backup create", append(flags, "--to", v.prefix(), "--store-secret", storeSecret, "--recipient", v.recipient)...)
	g.Expect(url, err).To(HavePrefix("%s/%s/%s/", v.prefix(), p.ns, p.hcp.Name))
	return url
}

func (p *hosted) putIdentity(g Gomega, identity string) {
	p.putSecret(g, identitySecret, map[string][]byte{restore.IdentityKey: []byte(identity)})
}

func (p *hosted) putSecret(g Gomega, name string, data map[string][]byte) {
	secret := &corev1.Secret{ObjectMeta: p.meta(name), Data: data}
	err := kube.Create(p.ctx, secret)
	if apierrors.IsAlreadyExists(err) {
		err = kube.Update(p.ctx, secret)
	}
	g.Expect(err).NotTo(HaveOccurred())
}

// command runs the CLI on the plane.
func (p *hosted) command(verb string, flags ...string) (string, error) {
	out, err := shardplane(p.ctx, slices.Concat(strings.Fields(verb), []string{p.hcp.Name, "-n", p.ns, "--timeout=6m"}, flags)...)
	return strings.TrimSpace(string(out)), err
}

// begin is command in the background.
func (p *hosted) begin(verb string, flags ...string) (wait func() (string, error)) {
	var out string
	done := make(chan error, 1)
	go func() {
		var err error
		out, err = p.command(verb, flags...)
		done <- err
	}()
	return func() (string, error) {
		err := <-done
		return out, err
	}
}

// leasesAlone is a shard of one member on a volume.
func leasesAlone() v1alpha1.ManagedEtcdShard {
	s := apart("leases", leasesKind)
	s.Replicas = 1
	return s
}

// create makes the plane, with edits that stay in p.hcp.
func (p *hosted) create(g Gomega, edits ...specEdit) {
	allEdits(edits...)(&p.hcp.Spec)
	g.Expect(kube.Create(p.ctx, p.hcp.DeepCopy())).To(Succeed())
}

func (p *hosted) backups(g Gomega) v1alpha1.BackupsStatus { return p.current(g).Status.Backups }

// delay keeps a member that does not exist yet from starting, by taking its pod's name.
func (p *hosted) delay(g Gomega, member string) (release func()) {
	squatter := restrictedPod(p.ns, member, corev1.Container{Image: busybox})
	squatter.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "e2e/never"}}
	g.Eventually(func() error { return kube.Create(p.ctx, squatter) }).Should(Succeed()) // once the namespace has its account
	return func() {
		g.Expect(kube.Delete(p.ctx, squatter)).To(Succeed())
		// Any change ends the StatefulSet controller's back-off.
		set := &appsv1.StatefulSet{ObjectMeta: p.meta(member[:strings.LastIndex(member, "-")])}
		g.Expect(kube.Patch(p.ctx, set, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"e2e/released":"true"}}}`)))).To(Succeed())
	}
}

// erase deletes the namespace, and waits until its volumes are gone too.
func (p *hosted) erase(g Gomega) {
	volumes := func(g Gomega) []corev1.PersistentVolume {
		var list corev1.PersistentVolumeList
		g.Expect(kube.List(p.ctx, &list)).To(Succeed())
		return slices.DeleteFunc(list.Items, func(v corev1.PersistentVolume) bool {
			return v.Spec.ClaimRef == nil || v.Spec.ClaimRef.Namespace != p.ns
		})
	}
	g.Expect(volumes(g)).NotTo(BeEmpty())
	ns := restrictedNamespace(p.ns)
	g.Expect(kube.Delete(p.ctx, ns)).To(Succeed())
	g.Eventually(func() error { return kube.Get(p.ctx, client.ObjectKeyFromObject(ns), ns) }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	g.Eventually(volumes).Should(BeEmpty())
}

// expectNoErrand waits until nothing is left of a backup's or a restore's pod.
func (p *hosted) expectNoErrand(g Gomega) {
	g.Eventually(func(g Gomega) {
		for apiVersion, kinds := range map[string][]string{
			"v1": {"Pod", "Secret", "Service", "ServiceAccount"}, "apps/v1": {"Deployment", "ReplicaSet"}, "batch/v1": {"Job"},
			"rbac.authorization.k8s.io/v1": {"Role", "RoleBinding"}, "networking.k8s.io/v1": {"NetworkPolicy"},
		} {
			for _, kind := range kinds {
				g.Expect(p.namesOf(g, apiVersion, kind)).NotTo(ContainElement(Or(HavePrefix(backupName), HavePrefix(restoreName))), kind)
			}
		}
	}).Should(Succeed())
}

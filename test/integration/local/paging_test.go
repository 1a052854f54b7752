package local_test

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/symptoms"
)

func (p *plane) symptoms() string { return symptoms.Of(p.status().Conditions) }

// published goes by the supervisor alone, whereas the command also asks the shards.
func (p *plane) published() string { return symptoms.Of(layout.Dir(p.dir).Report().Status.Conditions) }

func (p *plane) degraded() string {
	return meta.FindStatusCondition(p.status().Conditions, v1alpha1.ConditionDegraded).Message
}

func TestAShardThatDoesNotServeIsDegradedUntilItsKindsCanBeRead(t *testing.T) {
	t.Parallel()
	p := planeOf(t, shardOf("templates", "", "podtemplates"))
	p.up()
	p.Expect(p.symptoms()).To(Equal(symptoms.None))

	m := p.member("etcd-templates-0")
	p.freeze(m.PID)
	p.Expect(p.symptoms()).To(Equal(symptoms.MemberDown), "the headline goes with the table")
	p.Eventually(p.published).Should(Equal(symptoms.MemberDown))

	volume, disks := filepath.Dir(m.DataDir), t.TempDir()
	away, mounted := filepath.Join(disks, "away"), filepath.Join(disks, "mounted")
	p.Expect(os.Rename(volume, away)).To(Succeed())
	p.Expect(os.Symlink(mounted, volume)).To(Succeed())
	p.signal(m.PID, syscall.SIGKILL)
	p.Eventually(p.published).Should(Equal(symptoms.VolumeOutOfReach))
	// By then the apiserver's connections wait some 15 s between two tries.
	p.Consistently(p.symptoms, 28*time.Second, 2*time.Second).Should(Equal(symptoms.VolumeOutOfReach))

	p.Expect(os.Rename(away, mounted)).To(Succeed())
	p.Eventually(p.published).WithPolling(10 * time.Millisecond).Should(Equal(symptoms.None))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	p.Expect(p.api().CoreV1().PodTemplates(namespace).Create(ctx, podTemplate("at-once"), metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
}

func TestControllersThatCannotWriteTheirLeasesAreAFault(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	p.deaths.Allow(deaths.LostLeases)
	p.up()
	webhooks, dead := p.api().AdmissionregistrationV1().ValidatingWebhookConfigurations(), symptoms.LeaseWebhook()
	p.Expect(webhooks.Create(p.ctx(), dead, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	p.Eventually(p.symptoms).Should(Equal(symptoms.LeasesRefused))
	p.Expect(p.degraded()).To(ContainSubstring(dead.Webhooks[0].Name))

	t.Log("the Lease of a dead process satisfies no start, and the API stays for the cure")
	p.down()
	p.Expect(p.upFails()).To(ContainSubstring(dead.Webhooks[0].Name))
	p.Expect(webhooks.Delete(p.ctx(), dead.Name, metav1.DeleteOptions{})).To(Succeed())
	p.Eventually(p.symptoms).Should(Equal(symptoms.None))
}

func TestASecretThatCannotBeRewrittenKeepsNoAPIFromItsUsers(t *testing.T) {
	t.Parallel()
	etcd, p := testenv.Etcd(t), planeOf(t)
	config, stop, err := testenv.StartAPIServer(testenv.Options{EtcdURL: etcd})
	p.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { p.Expect(stop()).To(Succeed()) })
	theirs, gone := kubernetes.NewForConfigOrDie(config).CoreV1(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "gone"}}
	p.Expect(theirs.Namespaces().Create(p.ctx(), gone, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	p.Expect(theirs.Secrets(gone.Name).Create(p.ctx(), emptySecret("orphan"), metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	p.Expect(stop()).To(Succeed())
	snapshot := filepath.Join(t.TempDir(), "theirs.db")
	p.etcdctl(etcd, "del", "/registry/namespaces/gone")
	p.etcdctl(etcd, "snapshot", "save", snapshot)

	_, notes, err := p.try(append(upArgs, "--restore", snapshot)...)
	p.Expect(err).NotTo(HaveOccurred(), notes)
	p.Expect(notes).To(ContainSubstring("gone/orphan"))
	p.Expect(p.status().Encryption.Phase).To(Equal(v1alpha1.EncryptionRewrite))

	p.Expect(p.api().CoreV1().Secrets(gone.Name).Delete(p.ctx(), "orphan", metav1.DeleteOptions{})).To(Succeed())
	p.Eventually(p.symptoms).Should(Equal(symptoms.None))
	p.Eventually(p.status).Should(HaveField("Encryption.Phase", BeEmpty()))
}

func TestTheAPIServesThroughEveryRestartAndARefusedSetting(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	p.say("configuration: {apiServer: {flags: {event-ttl: 1h}}}")
	p.up()
	unbroken := func(change func()) {
		t.Helper()
		ctx, done := context.WithCancel(t.Context())
		var reader errgroup.Group
		api := p.api().CoreV1().Namespaces()
		reader.Go(func() (err error) {
			for ; ctx.Err() == nil && err == nil; time.Sleep(20 * time.Millisecond) {
				_, err = api.Get(t.Context(), namespace, metav1.GetOptions{})
			}
			return err
		})
		change()
		done()
		p.Expect(reader.Wait()).To(Succeed())
	}

	serving := p.pids()[kubebin.APIServer]
	p.deaths.Allow(deaths.Allowance{Process: kubebin.APIServer, Cause: "soon"})
	p.edit("event-ttl: 1h", "event-ttl: soon")
	unbroken(func() { p.Expect(p.upFails()).To(ContainSubstring(`invalid duration "soon"`)) })
	p.Expect(p.pids()).To(HaveKeyWithValue(kubebin.APIServer, serving))

	p.edit("event-ttl: soon", "event-ttl: 2h")
	unbroken(func() { p.up() })
	p.Eventually(alive).WithArguments(serving).Should(BeFalse())
	unbroken(func() { p.run("rollout", "restart", "--component", kubebin.APIServer) })
}

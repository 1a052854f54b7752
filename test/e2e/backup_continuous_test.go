//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/test/internal/journal"
)

var restoresInPlace = flag.Int("restores", 1, "how many of the 20 times of TestContinuousBackup are restored in place; the others are extracted")

// recorded is a plane whose changes go to the vault.
type recorded struct {
	*vault
	journal                 *journal.Journal
	began, ended, destroyed time.Time
	// changes is the URL that the plane's status gave.
	changes string
}

func TestContinuousBackup(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	r, p := &recorded{vault: newVault(t)}, newHosted(t, "testdata/unsharded.yaml")
	for _, variable := range r.s3.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	p.live(t, []step{
		{name: "stores its changes, and is not written to meanwhile", run: r.starts},
		{name: "goes on through a move and the loss of a member and of the recorder", run: r.goesOn},
		{name: "comes back as it last was", run: r.comesBack},
		{name: "goes back to earlier times", run: r.goesBack},
		{name: "leaves nothing behind when it is turned off", run: r.ends},
	})
}

func (r *recorded) keepsUp(g Gomega, p *hosted) {
	g.Eventually(p.backups).Should(HaveField("Continuous", HaveValue(HaveField("Restorable", ContainElement(HaveField("Until", BeNil()))))))
	g.Expect(p.condition(v1alpha1.ConditionBackupLagging)(g)).To(HavePrefix("False"))
}

func (r *recorded) starts(g *WithT, p *hosted) {
	r.admit(g, p)
	p.create(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Etcd.Router, spec.Backups.Continuous = v1alpha1.RouterAlways, &v1alpha1.ContinuousBackup{}
		spec.Backups.BackupSettings = v1alpha1.BackupSettings{To: r.prefix(), SecretName: storeSecret, Recipients: []string{r.recipient}}
	})
	p.awaitSettled(g)
	r.keepsUp(g, p)
	r.changes = p.backups(g).Continuous.URL
	g.Expect(shardplane(p.ctx, "list", "-n", p.ns)).To(MatchRegexp(`RESTORABLE\n.* \d+\w+\.\.now`))
	g.Expect(p.operatorMetrics(g)).To(ContainSubstring(`shardplane_backup_lagging{namespace=%q,plane=%q} 0`, p.ns, p.hcp.Name))
	g.Consistently(p.backups, 35*time.Second, time.Second).Should(Equal(p.backups(g)))
}

func (r *recorded) goesOn(g *WithT, p *hosted) {
	r.journal = journal.Start(p.ctx, p.adminConfig(g))
	time.Sleep(time.Second)
	r.began = time.Now()
	p.addShards(g, apart("hot", leasesKind, "configmaps"))
	p.loseVolumes(g, "etcd-hot-0")
	p.awaitSettled(g)
	p.whole(g, "hot")
	g.Expect(kube.DeleteAllOf(p.ctx, &corev1.Pod{}, client.InNamespace(p.ns), client.MatchingLabels{"app": backupName})).To(Succeed())
	time.Sleep(20 * time.Second)
	r.keepsUp(g, p)
	r.ended = time.Now()
	time.Sleep(10*time.Second + rand.N(10*time.Second))

	// A recorder that is asked to stop stores what it has, which no disaster allows.
	r.destroyed = time.Now()
	r.journal.Stop()
	r.s3.Freeze()
	defer r.s3.Thaw()
	p.erase(g)
}

func (r *recorded) judge(g Gomega, p *hosted, at time.Time) time.Duration {
	state, err := journal.Read(p.ctx, p.adminConfig(g))
	g.Expect(err).NotTo(HaveOccurred())
	lacking, err := r.journal.Judge(state, at)
	g.Expect(err).NotTo(HaveOccurred())
	return lacking
}

func (r *recorded) comesBack(g *WithT, p *hosted) {
	g.Expect(kube.Create(p.ctx, restrictedNamespace(p.ns))).To(Succeed())
	r.admit(g, p)
	p.create(g, withShards(), func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.ControllerAvailabilityPolicy = v1alpha1.SingleReplica
		spec.Restore = &v1alpha1.Restore{From: r.prefix() + "/" + p.ns + "/" + p.hcp.Name, At: "latest", IdentitySecretName: identitySecret}
	})
	p.awaitSettled(g)
	lacking := r.judge(g, p, time.Now()) - time.Since(r.destroyed)
	p.t.Log("the latest lacks", lacking)
	g.Expect(lacking).To(BeNumerically("<=", 15*time.Second))
	r.keepsUp(g, p)
	g.Expect(p.backups(g).Continuous.URL).NotTo(Equal(r.changes), "it is another plane")
}

func (r *recorded) goesBack(g *WithT, p *hosted) {
	out, err := shardplane(p.ctx, "backup", "list", r.prefix(), "-o", "json")
	var listing archive.Listing
	g.Expect(cmp.Or(err, json.Unmarshal(out, &listing))).To(Succeed())
	var changes archive.ListedChanges
	g.Expect(listing.Continuous).To(ContainElement(HaveField("URL", r.changes), &changes))
	p.t.Log("restorable:", changes.Restorable)
	var worst time.Duration
	times := journal.Times(changes.Restorable, r.began, r.ended, 20)
	g.Expect(times).To(HaveLen(20), "most of the time can be restored")
	for i, at := range times {
		text := at.Format(time.RFC3339Nano)
		out, err := shardplane(p.ctx, append([]string{"backup", "extract", r.changes, "--identity", r.identityFile, "--at", text}, journal.ExtractFlags...)...)
		state, unparsed := journal.Parse(string(out))
		g.Expect(cmp.Or(err, unparsed)).To(Succeed())
		lacking, err := r.journal.Judge(state, at)
		g.Expect(err).NotTo(HaveOccurred())
		if worst = max(worst, lacking); i < *restoresInPlace {
			g.Expect(p.command("restore", "--from", r.changes, "--at", text, "--identity-secret", identitySecret, "--yes")).Error().NotTo(HaveOccurred())
			p.awaitSettled(g)
			worst = max(worst, r.judge(g, p, at))
		}
	}
	p.t.Log("20 times lack at most", worst)
	g.Expect(worst).To(BeNumerically("<=", changelog.MaxMarkGap+time.Second))
}

func (r *recorded) ends(g *WithT, p *hosted) {
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Backups.Continuous = nil })
	p.expectNoErrand(g)
	g.Eventually(p.names, time.Minute).ShouldNot(ContainElement(ContainSubstring("shardplane-recorder")))
	g.Expect(p.backups(g).Continuous).To(BeNil())
}

package local_test

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/supervisor"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestABackupThatMeetsAMove(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	failpoints := p.withFailpoints()
	p.up()
	p.add("kept")
	key, store, seeded, objects := p.newKey(), t.TempDir(), p.seed(3), p.objects()
	expectAllHealthy := func(url string, shards ...string) {
		t.Helper()
		p.Expect(p.list(store)).To(And(HaveEach(HaveField("Complete", true)), ContainElement(And(HaveField("URL", url), HaveField("Shards", ConsistOf(shards))))))
		q := planeOf(t)
		q.up(key.opening(url)...)
		q.Expect(q.objects()).To(Equal(objects))
		q.Expect(seeded.Check(q.ctx(), q.api())).To(Succeed())
		q.down()
	}

	t.Log("it waits for one that is under way")
	p.wantShards(shardOf("maps", "", "configmaps"))
	p.spec += "      moves: {bytesPerSecond: 1048576}\n"
	mover := p.stopMoverBefore("comparing", failpoints)
	backup := p.begin(p.command(key.backupArgs(store)...))
	p.Eventually(backup.stderr).Should(gbytes.Say("Waiting for the move of kinds to end"))
	p.signal(mover, syscall.SIGCONT)
	expectAllHealthy(backup.result(), "default", "maps")

	t.Log("it begins again after one that takes kinds from the shards it has chosen")
	reached := p.arm("backup-holding", failpoints)
	backup = p.begin(p.command(key.backupArgs(store)...))
	p.Eventually(reached).Should(BeTrue())
	p.wantShards(shardOf("maps", "", "configmaps"), shardOf("vault", "", "secrets"))
	p.up()
	p.signal(backup.cmd.Process.Pid, syscall.SIGCONT)
	url := backup.result()
	p.Expect(backup.stderr).To(gbytes.Say("Beginning again, because the plane's layout or keys changed"))
	expectAllHealthy(url, "default", "maps", "vault")
}

// bornAt gives a new plane the record that it would have made at another time.
func (p *plane) bornAt(when time.Time) {
	p.t.Helper()
	var hcp v1alpha1.HostedControlPlane
	p.Expect(yaml.Unmarshal([]byte(p.spec), &hcp)).To(Succeed())
	p.Expect(errors.Join(os.Mkdir(p.dir, 0o700), layout.Dir(p.dir).Claim())).To(Succeed())
	rec := record.New(record.Owner{Name: hcp.Name}, &hcp.Spec, when)
	rec.EtcdVersion = supervisor.EtcdVersion()
	p.Expect(layout.Dir(p.dir).SaveRecord(rec)).To(Succeed())
}

// revisions has the highest of each kind that a client has seen.
type revisions map[string]int64

// expectRisen lists and writes every kind. After a restore the lists too must be above all before.
func (seen revisions) expectRisen(p *plane, after string, restored bool) {
	p.t.Helper()
	above := ">="
	if restored {
		above = ">"
	}
	for _, kind := range someKinds {
		list, err := metadata.NewForConfigOrDie(p.config()).Resource(kind).List(p.ctx(), metav1.ListOptions{})
		p.Expect(err).NotTo(HaveOccurred())
		listed := p.number(list.ResourceVersion)
		p.Expect(listed).To(BeNumerically(above, seen[kind.Resource]), "a list of %s after %s", kind.Resource, after)
		seen[kind.Resource] = listed
	}
	for kind, written := range p.add("after-" + after) {
		p.Expect(written).To(BeNumerically(">", seen[kind]), "a write of %s after %s", kind, after)
		seen[kind] = written
	}
}

func TestRevisionsOnlyRiseWithTheClockSetBack(t *testing.T) {
	t.Parallel()
	p, future := planeOf(t), time.Now().AddDate(1, 0, 0)
	p.bornAt(future)
	p.up()
	key, store, seen := p.newKey(), t.TempDir(), revisions{}
	for _, kind := range someKinds {
		seen[kind.Resource] = future.UnixMicro()
	}
	seen.expectRisen(p, "birth", false)
	move := func(p *plane, name string, shards ...string) {
		t.Helper()
		objects := p.objects()
		p.wantShards(shards...)
		p.up()
		p.Expect(p.objects()).To(Equal(objects))
		seen.expectRisen(p, name, false)
	}
	eventsShard, vault := shardOf("events", "", "events"), shardOf("vault", "", "secrets")
	move(p, "a-move", eventsShard)
	p.Expect(p.count("default", "shardplane/move/2")).To(BeNumerically(">", 0), "the verdict that a new plane's first move could take for its own")
	first := p.backUp(key, store)
	seen.expectRisen(p, "the-backup", false)

	t.Log("in place")
	for _, name := range []string{"a-restore", "another-restore"} {
		p.run(key.restoreArgs(first)...)
		seen.expectRisen(p, name, true)
	}
	move(p, "a-move-of-restored-data", eventsShard, vault)
	p.down()

	t.Log("in a chain of new planes")
	second := planeOf(t, leasesShard)
	second.up(key.opening(first)...)
	seen.expectRisen(second, "a-new-plane", true)
	next := second.backUp(key, store)
	seen.expectRisen(second, "its-backup", false)
	second.down()
	third := planeOf(t, leasesShard)
	third.up(key.opening(next)...)
	seen.expectRisen(third, "another-new-plane", true)
	third.Expect(third.count("default", "shardplane/move/")).To(BeZero())
	move(third, "its-move", leasesShard, shardOf("maps", "", "configmaps", "events"))
	third.expectHomes(map[string]string{"configmaps": "maps", "events": "maps", "secrets": "default"})
	third.down()

	t.Log("the first backup knows nothing of those planes, so the user must say what clients hold")
	last := planeOf(t)
	last.say(fmt.Sprintf("restore: {from: %q, aboveRevision: %d}", first, max(seen["configmaps"], seen["secrets"], seen["leases"], seen["events"])))
	last.up("--identity", key.file)
	seen.expectRisen(last, "going-back", true)
}

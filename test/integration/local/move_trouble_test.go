package local_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/router/guard"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
)

// arm has the next process that comes to a failpoint freeze there.
func (p *plane) arm(point, failpoints string) (reached func() bool) {
	p.t.Helper()
	file := filepath.Join(failpoints, point)
	p.Expect(errors.Join(os.RemoveAll(file+".reached"), os.WriteFile(file, nil, 0o600))).To(Succeed())
	return func() bool {
		_, err := os.Stat(file + ".reached")
		return err == nil
	}
}

// stopMoverBefore begins a move with no command attached, and returns the frozen mover.
func (p *plane) stopMoverBefore(step, failpoints string) (pid int) {
	p.t.Helper()
	p.interrupt(p.upUntil(p.arm(step, failpoints)))
	pid = p.pids()["mover"]
	p.Eventually(threads.Stopped).WithArguments(pid).Should(Succeed())
	return pid
}

func (p *plane) revision(shard string) int64 {
	p.t.Helper()
	got, err := p.etcd(shard).Get(p.ctx(), "any")
	p.Expect(err).NotTo(HaveOccurred())
	return got.Header.Revision
}

func TestAMoveWhoseShardsGetIntoTrouble(t *testing.T) {
	p, failpoints := newPlane(t), t.TempDir()
	p.env = []string{"SHARDPLANE_FAILPOINTS=" + failpoints}
	p.edit("    managed:\n", "    managed:\n      quota: 16Mi\n")
	p.wantShards(shardOf("first", "storage: {type: EmptyDir}", "events"))
	p.up()

	t.Log("a source that starts anew is above its destination, so the move takes another")
	p.wantShards(shardOf("second", "storage: {type: EmptyDir}", "events"))
	mover, former := p.stopMoverBefore("fencing", failpoints), p.member("etcd-first-0").PID
	p.loseData("etcd-first-0")
	p.Eventually(func() status.Member { return p.member("etcd-first-0") }).Should(And(HaveField("Healthy", true), HaveField("PID", Not(Equal(former)))))
	p.Expect(p.count("first", guard.Folder+guard.FenceName(2))).To(Equal(1), "its founder cannot know that there was no commit")
	p.add("past-a-void-fence")
	reborn := p.revision("first")
	p.signal(mover, syscall.SIGCONT)
	p.Eventually(p.status).Should(HaveField("Move.Message", MatchRegexp("it was given up, because .*no longer below its destination's")))
	p.up()
	p.Expect(p.revision("second")).To(BeNumerically(">", reborn))

	t.Log("a default shard that fills up can take no verdict, so its quota does not wait for one")
	p.wantShards(shardOf("third", "storage: {type: EmptyDir}", "events"))
	mover = p.stopMoverBefore("comparing", failpoints)
	p.deaths.Allow(deaths.LostLeases)
	etcd, filled := p.etcd("default"), 0
	// The first alarms may be cured by a defragmentation.
	p.Eventually(func() string {
		for err := error(nil); err == nil; filled++ {
			_, err = etcd.Put(p.ctx(), fmt.Sprint("/filler/", filled), strings.Repeat("x", 256<<10))
		}
		return ptr.Deref(p.status().Shards[0].Healing, v1alpha1.HealingStatus{}).Reason
	}).Should(Equal("QuotaExceeded"))
	p.signal(mover, syscall.SIGKILL)
	p.edit("quota: 16Mi", "quota: 128Mi")
	p.Eventually(func() error {
		_, _, err := p.try(upArgs...) // the first may find the move given up, and go back
		return err
	}).Should(Succeed())
	p.Expect(p.status().Shards).To(ConsistOf(And(HaveField("QuotaBytes", int64(128<<20)), HaveField("Problem", "")), HaveField("Name", "third")))
}

func TestACommitOutlivesTheLossOfItsBallot(t *testing.T) {
	p := planeOf(t)
	failpoints := p.withFailpoints()
	p.routeAlways()
	p.up()
	p.wantShards(shardOf("maps", "", "configmaps"))
	mover, supervisor, ballot := p.stopMoverBefore("fencing", failpoints), p.pids()["supervisor"], p.etcd("default")
	opened := p.arm("finished", failpoints)
	p.freeze(supervisor)
	p.signal(mover, syscall.SIGCONT)
	p.Eventually(opened).Should(BeTrue())
	p.Expect(p.api().CoreV1().ConfigMaps(namespace).Create(p.ctx(), configMap("after-the-commit"), metav1.CreateOptions{})).Error().NotTo(HaveOccurred())

	// This is what a rebuild from a member that lagged would leave.
	stored, err := ballot.Get(p.ctx(), record.IdentityKey)
	p.Expect(err).NotTo(HaveOccurred())
	var identity record.Identity
	p.Expect(json.Unmarshal(stored.Kvs[0].Value, &identity)).To(Succeed())
	identity.Incarnation.Token = "rebuilt"
	value, err := json.Marshal(identity)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(ballot.Put(p.ctx(), record.IdentityKey, string(value))).Error().NotTo(HaveOccurred())
	p.Expect(ballot.Delete(p.ctx(), "shardplane/move/2/verdict")).To(HaveField("Deleted", int64(1)))
	p.signal(mover, syscall.SIGKILL)
	p.signal(supervisor, syscall.SIGCONT)

	p.Eventually(p.status).Should(HaveField("Move.Phase", v1alpha1.MoveSucceeded))
	p.Expect(p.keysWith("maps", "/configmaps/default/after-the-commit")).To(HaveLen(1))
}

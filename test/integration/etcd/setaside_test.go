package etcd

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

const day = 24 * time.Hour

func setAside(g Gomega, m member.Member) []string {
	found, err := filepath.Glob(m.DataDir() + ".set-aside-*")
	g.Expect(err).NotTo(HaveOccurred())
	return found
}

func asideSince(m member.Member, age time.Duration) string {
	return fmt.Sprint(m.DataDir(), ".set-aside-", time.Now().Add(-age).UnixNano())
}

// copyAside leaves the data of a member that does not run as if it had been set aside that long ago.
func copyAside(g Gomega, m member.Member, age time.Duration) string {
	dir := asideSince(m, age)
	g.Expect(os.CopyFS(dir, os.DirFS(m.DataDir()))).To(Succeed())
	return dir
}

func prune(t *testing.T, s *testshard.Shard) error {
	return member.Prune(t.Context(), s.Members[0].Volume, func() (etcdcluster.Cluster, error) { return s.Cluster, nil })
}

// orderRebuild tells member 0 to found an incarnation, with the data of a source or with none.
func orderRebuild(t *testing.T, s *testshard.Shard, waiter *member.Waiter, source string) record.Order {
	t.Helper()
	order := record.Order{
		Ticket: hold(t, s, waiter, 0).Ticket, Founder: s.Members[0].Name, Source: source,
		Incarnation: s.Plane.Record.NextIncarnation(time.Now()),
	}
	s.Record().Phase, s.Record().Rebuild.Order = record.Rebuilding, order
	return order
}

// refound rebuilds a shard of one member.
func refound(t *testing.T, s *testshard.Shard, source string) {
	t.Helper()
	s.Stop(0)
	var waiter member.Waiter
	order := orderRebuild(t, s, &waiter, source)
	NewWithT(t).Expect(prepare(t, s, &waiter, 0)).To(Equal(member.Rebuild))
	s.Start(0)
	s.AwaitAllHealthy()
	built := s.Record()
	built.Phase, built.Incarnation, built.Rebuild, built.Rebuilt = record.Formed, order.Incarnation, record.Rebuild{}, true
}

func TestAMemberThatJoinsKeepsOnlyTheNewestOfWhatItSetAside(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	m := s.Members[2]
	s.Stop(2)
	older, pinned := copyAside(g, m, time.Hour), copyAside(g, m, 2*day)
	g.Expect(os.WriteFile(filepath.Join(pinned, "keep"), nil, 0o600)).To(Succeed())
	g.Expect(os.RemoveAll(filepath.Join(m.DataDir(), "member", "wal"))).To(Succeed())

	g.Expect(s.Start(2)).To(Equal(member.Join))
	g.Expect(setAside(g, m)).To(And(HaveLen(2), ContainElement(pinned), Not(ContainElement(older))))
}

func TestOnlyWhatTheShardHasTooIsPruned(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 1, v1alpha1.PersistentVolume)
	m := s.Members[0]
	age := func(dir string) string {
		aged := asideSince(m, 2*day)
		g.Expect(os.Rename(dir, aged)).To(Succeed())
		return aged
	}
	g.Expect(put(t, s, 0, "precious")).To(Succeed())

	t.Log("what a rebuild took over goes after a day, but not while the shard is away")
	refound(t, s, m.Name)
	g.Expect(prune(t, s)).To(Succeed())
	g.Expect(setAside(g, m)).To(HaveLen(1))
	age(setAside(g, m)[0])
	s.Stop(0)
	g.Expect(prune(t, s)).To(Succeed())
	g.Expect(setAside(g, m)).To(HaveLen(1))
	s.Start(0)
	s.AwaitAllHealthy()
	g.Expect(prune(t, s)).To(Succeed())
	g.Expect(setAside(g, m)).To(BeEmpty())
	g.Expect(count(t, s, 0, "precious", "")).To(BeEquivalentTo(1))

	t.Log("data stays that has one write more than the rebuild took over, even if only its log has that")
	s.Stop(0)
	behind := filepath.Join(t.TempDir(), "behind")
	g.Expect(os.CopyFS(behind, os.DirFS(m.DataDir()))).To(Succeed())
	s.Start(0)
	s.AwaitAllHealthy()
	g.Expect(put(t, s, 0, "later")).To(Succeed())
	s.Stop(0)
	ahead, database := asideSince(m, 2*day), filepath.Join("member", "snap", "db")
	g.Expect(os.Rename(m.DataDir(), ahead)).To(Succeed())
	g.Expect(os.CopyFS(m.DataDir(), os.DirFS(behind))).To(Succeed())
	g.Expect(os.Rename(filepath.Join(behind, database), filepath.Join(ahead, database))).To(Succeed())
	refound(t, s, m.Name)
	age(setAside(g, m)[1])
	g.Expect(prune(t, s)).To(Succeed())
	g.Expect(setAside(g, m)).To(ConsistOf(ahead))
	g.Expect(os.RemoveAll(ahead)).To(Succeed())

	t.Log("what an empty start left behind is the only copy, also if it is first seen after the next rebuild")
	refound(t, s, "")
	only := age(setAside(g, m)[0])
	refound(t, s, m.Name)
	g.Expect(prune(t, s)).To(Succeed())
	g.Expect(filepath.Join(only, "member", "snap", "db")).To(BeARegularFile())
}

func TestAFounderThatLacksRoomPrunesFirst(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 1, v1alpha1.PersistentVolume)
	m := s.Members[0]
	s.Stop(0)
	copyAside(g, m, time.Minute)
	// A hole makes the database too large for the volume, without filling that.
	free, err := defrag.FreeBytes(m.Volume)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.Truncate(filepath.Join(m.DataDir(), "member", "snap", "db"), 2*free)).To(Succeed())

	var waiter member.Waiter
	orderRebuild(t, s, &waiter, m.Name)
	g.Expect(prepare(t, s, &waiter, 0)).Error().To(MatchError(ContainSubstring("for a new data directory")))
	g.Expect(setAside(g, m)).To(BeEmpty())
}

func TestAShardInMemoryKeepsNothingOfFormerIncarnations(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 1, v1alpha1.EmptyDir)
	refound(t, s, "")
	g.Expect(setAside(g, s.Members[0])).To(BeEmpty())
}

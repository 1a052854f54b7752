package local_test

import (
	"strconv"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

// A release without routers fenced with etcd's authentication, and had a second apiserver stand by.
func TestAMoveOfAnEarlierReleaseIsFinishedOrGivenUp(t *testing.T) {
	for _, committed := range []bool{false, true} {
		t.Run("committed="+strconv.FormatBool(committed), func(t *testing.T) {
			p := planeOf(t)
			failpoints := p.withFailpoints()
			p.up()
			p.add("kept")
			objects := p.objects()

			// This release's mover makes the copy.
			p.wantShards(shardOf("vault", "", "secrets"))
			mover, supervisor := p.stopMoverBefore("fencing", failpoints), p.pids()["supervisor"]
			source := p.etcd("default")
			p.fenceByAuthentication(source)
			if committed {
				p.Expect(source.Put(p.ctx(), "shardplane/move/2/verdict", `{"committed":true,"fencedAt":"2026-12-01T00:00:00Z"}`)).Error().NotTo(HaveOccurred())
			}
			p.deaths.Allow(deaths.LostLeases)
			// An orderly stop would wake the mover, which may then finish.
			p.signal(supervisor, syscall.SIGKILL)
			p.signal(mover, syscall.SIGKILL)
			p.down()
			dir := layout.Dir(p.dir)
			rec, err := dir.Record()
			p.Expect(err).NotTo(HaveOccurred())
			p.Expect(rec.Move).To(HaveField("Committed", false))
			rec.Servers, rec.Moves.Router = 0, false
			rec.Move = &record.Move{
				Phase: v1alpha1.MoveSwitching, Began: time.Now(), Since: time.Now(), SpecGeneration: rec.Move.SpecGeneration,
				Other: rec.Move.Other, Standby: rec.Move.Standby, KeysIssued: true,
			}
			p.Expect(dir.SaveRecord(rec)).To(Succeed())

			p.Eventually(func() error {
				_, _, err := p.try(upArgs...) // the first may find the move given up, and go back
				return err
			}).Should(Succeed())
			p.Expect(p.objects()).To(Equal(objects))
			p.expectHomes(map[string]string{"secrets": "vault", "configmaps": "default"})
			p.Expect(dir.Record()).To(HaveField("Layout", map[bool]int{true: 2, false: 3}[committed]))
			source = p.etcd("default")
			p.Expect(source.AuthStatus(p.ctx())).To(HaveField("Enabled", false))
			p.Expect(source.UserList(p.ctx())).To(HaveField("Users", BeEmpty()))
		})
	}
}

// fenceByAuthentication denies the apiserver every key.
func (p *plane) fenceByAuthentication(etcd *clientv3.Client) {
	p.t.Helper()
	done := func(_ any, err error) { p.Expect(err).NotTo(HaveOccurred()) }
	done(etcd.Put(p.ctx(), "shardplane/fence", `{"layout":2,"arbiter":1}`))
	done(etcd.UserAdd(p.ctx(), "root", "shardplane"))
	done(etcd.UserGrantRole(p.ctx(), "root", "root"))
	done(etcd.RoleAdd(p.ctx(), "move-2"))
	done(etcd.UserAddWithOptions(p.ctx(), "etcd-client", "", &clientv3.UserAddOptions{NoPassword: true}))
	done(etcd.UserGrantRole(p.ctx(), "etcd-client", "move-2"))
	done(etcd.AuthEnable(p.ctx()))
}

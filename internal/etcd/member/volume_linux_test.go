package member_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
)

func TestVolumeOfAnotherUserIsNamedWithTheFix(t *testing.T) {
	g, volume := NewWithT(t), t.TempDir()
	g.Expect(os.Chmod(volume, 0o555)).To(Succeed())
	if os.Geteuid() == 0 {
		// Root may write anywhere, so this thread gives that up. It ends with the test.
		runtime.LockOSThread()
		g.Expect(unix.Setfsuid(65532)).To(Succeed())
		defer func() { g.Expect(unix.Setfsuid(0)).To(Succeed()) }()
	}
	m := member.Member{Name: "etcd-0", Peers: []etcdcluster.Member{{Name: "etcd-0"}}, Volume: volume}
	g.Expect(m.Prepare(t.Context(), filepath.Join(volume, "config"), nil)).Error().To(And(
		MatchError(member.ErrReadOnly), MatchError(ContainSubstring("the volume of etcd-0")), MatchError(ContainSubstring("fsGroup"))))
}

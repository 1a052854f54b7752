package local_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestAVolumeOnADiskThatIsAwayIsWaitedFor(t *testing.T) {
	t.Parallel()
	p := planeOf(t, shardOf("templates", "", "podtemplates"))
	p.up()
	templates := p.api().CoreV1().PodTemplates(namespace)
	p.Expect(templates.Create(p.ctx(), podTemplate("kept"), metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	history, controllers := p.cluster("templates").Observe(p.ctx())[0].ClusterID, p.controllers()

	// The volume becomes a link to a disk that is not mounted.
	m, disks := p.member("etcd-templates-0"), t.TempDir()
	volume, away, mounted := filepath.Dir(m.DataDir), filepath.Join(disks, "away"), filepath.Join(disks, "mounted")
	p.freeze(m.PID)
	p.Expect(os.Rename(volume, away)).To(Succeed())
	p.Expect(os.Symlink(mounted, volume)).To(Succeed())
	p.signal(m.PID, syscall.SIGKILL)

	outOfReach := And(ContainSubstring(mounted+", which is not there"), ContainSubstring("out of reach"))
	p.Eventually(p.text).Should(And(outOfReach, ContainSubstring("runbooks.md#quorumlost")))
	p.Expect(p.fails("recover", "--shard", "templates")).To(outOfReach)
	p.Expect(p.layout().Record.Shard("templates").Phase).To(Equal(record.Formed))

	p.Expect(os.Rename(away, mounted)).To(Succeed())
	p.awaitHealed()
	p.Eventually(func() (any, error) { return templates.Get(p.ctx(), "kept", metav1.GetOptions{}) }).ShouldNot(BeNil())
	p.Expect(p.cluster("templates").Observe(p.ctx())[0].ClusterID).To(Equal(history))
	p.Expect(p.controllers()).To(Equal(controllers))

	t.Log("a disk that is gone for good is given up on request, and not touched")
	pid := p.member(m.Name).PID
	p.Expect(os.Rename(mounted, away)).To(Succeed())
	p.signal(pid, syscall.SIGKILL)
	p.Eventually(p.text).Should(outOfReach)
	p.Expect(p.run("recover", "--shard", "templates", "--from", "empty")).To(ContainSubstring("it started again empty"))
	p.awaitHealed()
	p.Expect(filepath.Join(away, "data", "member", "snap", "db")).To(BeARegularFile())
}

package credentials_test

import (
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestAClientNeverGetsHalfARenewal(t *testing.T) {
	g, p, dir := NewWithT(t), testshard.Plane(t, "{}"), credentials.Dir(t.TempDir())
	files := dir.AnyShard()
	ensure := func(now time.Time) error {
		_, err := credentials.Ensure(t.Context(), dir, p, "https://unused", now)
		return err
	}
	g.Expect(ensure(time.Now())).To(Succeed())
	first, err := os.ReadFile(files.Key)
	g.Expect(err).NotTo(HaveOccurred())

	done := make(chan error, 1)
	go func() {
		var err error
		for year := 1; year < 9 && err == nil; year++ {
			err = ensure(time.Now().AddDate(year, 0, 0))
		}
		done <- err
	}()
	for len(done) == 0 {
		g.Expect(files.ClientTLS()).Error().NotTo(HaveOccurred())
	}
	g.Expect(<-done).To(Succeed())
	g.Expect(os.ReadFile(files.Key)).NotTo(Equal(first))
}

func TestARenewalWaitsBrieflyForAProgramThatStarts(t *testing.T) {
	g, p, dir := NewWithT(t), testshard.Plane(t, "{}"), credentials.Dir(t.TempDir())
	first, err := credentials.Sync(t.Context(), dir, p, "https://unused", time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	adminAfter := func(overdue time.Duration) credentials.Files {
		state, err := credentials.SyncPostponing(t.Context(), dir, p, "https://unused", first.RenewAt.Add(overdue))
		g.Expect(err).NotTo(HaveOccurred())
		return state.Set[credentials.Admin.Name]
	}
	g.Expect(adminAfter(time.Minute)).To(Equal(first.Set[credentials.Admin.Name]))
	g.Expect(adminAfter(6 * time.Minute)).NotTo(Equal(first.Set[credentials.Admin.Name]))
}

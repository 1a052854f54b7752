package replay

import (
	"bytes"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestTheOldestSnapshotFindsItsSegmentsAfterPruning(t *testing.T) {
	g, began := NewWithT(t), time.Date(2030, 1, 31, 8, 0, 0, 0, time.UTC)
	minute := func(n int) time.Time { return began.Add(time.Duration(n) * time.Minute) }
	log, err := changelog.Open(location.Location{Kind: location.Directory, Path: t.TempDir()}, objstore.Access{})
	g.Expect(err).NotTo(HaveOccurred())
	index := changelog.Index{}.Anew(began, nil)
	// Nothing is written, and a segment comes every nine minutes.
	for n := 1; n <= 5; n++ {
		h := changelog.Header{
			Run: "run", Number: int64(n), Time: minute(9 * n), Marked: minute(9 * n),
			Tracks: []changelog.Track{{History: changelog.History{Name: "default"}, From: 7, Through: 7}},
			Marks:  []changelog.Mark{{Time: minute(9 * n), Revisions: map[string]int64{"default": 7}}},
		}
		segment, err := changelog.Encode(h, nil, nil)
		g.Expect(err).NotTo(HaveOccurred())
		index = index.With(h, h.Marks)
		g.Expect(log.Append(t.Context(), changelog.FileOf(h), bytes.NewReader(segment), index)).To(Succeed())
	}
	c := choice{changelog.Timeline{Log: log, Index: index}, archive.Entry{Manifest: &archive.Manifest{Time: minute(32)}}, 1, 5}
	g.Expect(log.Prune(t.Context(), minute(30))).To(Succeed())
	numbers := func(at time.Time) (all []int64) {
		found, err := Job{Dir: t.TempDir()}.fetch(t.Context(), c, record.RestoreTime{Time: at})
		g.Expect(err).NotTo(HaveOccurred())
		for _, f := range found.files {
			all = append(all, f.Number)
		}
		return all
	}
	g.Expect(numbers(minute(33))).To(Equal([]int64{3}))
	g.Expect(numbers(minute(40))).To(Equal([]int64{3, 4}))
	g.Expect(numbers(time.Time{})).To(Equal([]int64{3, 4, 5}))
}

package changelog

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
)

var epoch = time.Date(2030, 1, 31, 8, 0, 0, 0, time.UTC)

func second(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

func span(from, until int) archive.Span {
	return archive.Span{From: second(from), Until: second(until)}
}

func TestATimeIsRestorableOnlyBetweenMarksThatAreCloseOrEqual(t *testing.T) {
	g, x := NewWithT(t), Index{}.Anew(epoch, nil)
	add := func(run string, secondsAndRevisions ...int) {
		var marks []Mark
		for i := 0; i < len(secondsAndRevisions); i += 2 {
			marks = append(marks, Mark{second(secondsAndRevisions[i]), map[string]int64{"default": int64(secondsAndRevisions[i+1])}})
		}
		x = x.With(Header{Run: run, Number: x.Last + 1, Time: marks[len(marks)-1].Time}, marks)
	}
	add("a", 1, 10, 2, 11, 6, 12)
	earlier := x
	add("b", 60, 12, 65, 13, 66, 14)
	x = x.Anew(second(67), []Track{{History: History{Name: "default"}, From: 14}})
	add("b", 68, 14, 72, 15)
	g.Expect(earlier.Eras[0].Spans).To(Equal([]archive.Span{span(1, 6)}), "an index that waits for the store stays as it was")
	g.Expect([]string{x.RunOf(1), x.RunOf(2), x.RunOf(3)}).To(Equal([]string{"a", "b", "b"}))

	revisions := map[int]int64{3: 11, 69: 13, 70: 14}
	restorable := func(bases ...int) []archive.Span {
		timeline := Timeline{Index: x}
		for _, at := range bases {
			timeline.Bases = append(timeline.Bases, archive.Entry{Manifest: &archive.Manifest{
				Time: second(at), Shards: []archive.Shard{{Name: "default", Revision: revisions[at], Snapshot: new(archive.Part)}},
			}})
		}
		return timeline.Restorable()
	}
	g.Expect(restorable(3, 70)).To(Equal([]archive.Span{span(3, 60), span(65, 66), span(70, 72)}))
	g.Expect(restorable(3)).To(Equal([]archive.Span{span(3, 60), span(65, 66)}), "no snapshot from before a gap serves after it")
	g.Expect(restorable(69)).To(BeEmpty(), "nor does one whose clock is ahead")
	g.Expect(restorable(70)).To(Equal([]archive.Span{span(70, 72)}))
	g.Expect(x.Without(second(68)).Eras).To(HaveLen(1))
}

func TestPruningLeavesOneSegmentFromBeforeItsTime(t *testing.T) {
	g := NewWithT(t)
	log, err := Open(location.Location{Kind: location.Directory, Path: t.TempDir()}, objstore.Access{})
	g.Expect(err).NotTo(HaveOccurred())
	for n := range 4 {
		g.Expect(log.Append(t.Context(), File{int64(n), second(n), "run"}, strings.NewReader("segment"), Index{})).To(Succeed())
	}
	g.Expect(log.Prune(t.Context(), time.Time{})).To(Succeed())
	g.Expect(log.Files(t.Context())).To(HaveLen(4))
	g.Expect(log.Prune(t.Context(), second(3))).To(Succeed())
	g.Expect(log.Files(t.Context())).To(Equal([]File{{2, second(2), "run"}, {3, second(3), "run"}}))
}

var header = Header{Tracks: []Track{{History: History{Name: "default"}, Through: 7}}}

func sampleBody(t testing.TB) Body {
	body, err := Body{}.With(Change{KeyValue: &mvccpb.KeyValue{Key: []byte("/registry/key"), Value: []byte("value"), ModRevision: 7, Lease: 3}, LeaseSeconds: 60})
	if err == nil {
		body, err = body.WithKeys(archive.Keys{})
	}
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return body
}

func TestASegmentUnpacksToNoMoreThanItDeclares(t *testing.T) {
	g := NewWithT(t)
	data, err := Encode(header, make(Body, MaxBytes+1), nil)
	g.Expect(err).NotTo(HaveOccurred())
	bomb, err := Decode(data)
	g.Expect(err).To(MatchError(ContainSubstring("over 32 MiB")))
	bomb.OpenBytes = 1000
	body, err := bomb.Open(nil, nil)
	g.Expect(err).To(MatchError(errOtherSize))
	g.Expect(cap(body)).To(BeNumerically("<", 2000))
}

// FuzzSegment gives each input a right checksum too, or none would get past it.
func FuzzSegment(f *testing.F) {
	stored, _ := Encode(header, sampleBody(f), nil)
	f.Add(stored)
	f.Add([]byte(sampleBody(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		read := func(s Segment, err error) {
			var body Body
			if err == nil {
				body, err = s.Open(nil, nil)
			}
			if err != nil {
				return
			}
			_ = body.Each(len(s.Tracks), func(c Change) error {
				if c.Track >= len(s.Tracks) || len(c.Key) == 0 || c.ModRevision <= 0 {
					t.Fatalf("a replay cannot take %+v", c)
				}
				return nil
			}, func(archive.Keys) {})
		}
		read(Decode(data))
		sealed, err := Encode(header, data, nil)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		s, err := Decode(sealed)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		read(s, nil)
		s.sealed, s.OpenBytes = data, 1<<16
		read(s, nil)
	})
}

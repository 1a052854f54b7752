package schedule_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/schedule"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func TestAFleetIsSpreadOverOnePeriodAndAtMostAnHour(t *testing.T) {
	for text, window := range map[string]time.Duration{"0 2 * * *": time.Hour, "@hourly": time.Hour, "*/10 * * * *": 10 * time.Minute, "@every 6h": time.Hour} {
		g, turns := NewWithT(t), make([]time.Duration, 1000)
		for i := range turns {
			s, err := schedule.Parse(text, fmt.Sprint("tenant-", i, "/demo"))
			g.Expect(err).NotTo(HaveOccurred())
			turns[i] = s.Next(noon.Add(2 * time.Hour)).Sub(noon)
		}
		var tenths [10]int
		for _, turn := range turns {
			tenths[10*(turn%window)/window]++
		}
		g.Expect(tenths).To(HaveEach(BeNumerically("~", 100, 40)), text)
		g.Expect(slices.Max(turns)-slices.Min(turns)).To(BeNumerically("<", window), text)
	}
}

func TestTurnsAreAPeriodApartWheneverAndWhereverTheyAreAskedFor(t *testing.T) {
	for text, period := range map[string]time.Duration{"30 2 * * *": 24 * time.Hour, "@every 90s": 90 * time.Second} {
		g := NewWithT(t)
		s, err := schedule.Parse(text, "demo/demo")
		g.Expect(err).NotTo(HaveOccurred())
		turn := s.Next(noon)
		g.Expect(s.Next(turn)).To(Equal(turn.Add(period)))
		g.Expect(s.Next(turn.Add(-time.Second).In(time.FixedZone("east", 5*3600)))).To(Equal(turn))
	}
}

func TestBadSchedulesSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"0 2 * *": "five cron fields", "TZ=": "UTC", "CRON_TZ=Asia/Tokyo 0 2 * * *": "UTC", "0 0 30 2 *": "never comes", "@every 1s": "too often", "@every -1h": "too often", "": "five cron fields",
	} {
		_, err := schedule.Parse(text, "")
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"0 0 29 2 *", "@every 1000000h", "*/5 1-3 * JAN MON", "@yearly", ", * * * *"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := schedule.Parse(text, "demo/demo"); err == nil && !s.Next(noon).After(noon) {
			t.Errorf("the turn after %s is %s", noon, s.Next(noon))
		}
	})
}

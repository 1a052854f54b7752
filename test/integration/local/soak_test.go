//go:build soak

package local_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var edits = flag.Int("edits", 12, "how many specs TestRandomEditsAndKills tries")

// TestRandomEditsAndKills is too slow for every run: go test -tags soak ./test/integration/local -run Random -edits 20
func TestRandomEditsAndKills(t *testing.T) {
	p, random := newPlane(t), rand.New(rand.NewPCG(uint64(*edits), 0))
	members := func() int { return 1 + 2*random.IntN(2) }
	s := shape{main: 1, events: 1, leases: 3}
	p.want(s)
	p.up()
	writers := p.startWriters()
	for round := range *edits {
		s = shape{main: members(), events: members(), leases: members(), eventsOnDisk: random.IntN(2) == 0}
		s.leasesMore = fmt.Sprintf("quota: %dMi", 64<<random.IntN(2))
		p.want(s)
		after, began := time.Duration(random.Int64N(int64(15*time.Second))), time.Now()
		t.Logf("round %d: %+v, killed after %s", round, s, after)
		p.killAll(p.upUntil(func() bool { return time.Since(began) > after }))
		if round%3 == 2 || round == *edits-1 {
			p.up()
			p.expectShape(s)
			writers[1].forget()
			writers.check(fmt.Sprint("round ", round))
		}
	}
}

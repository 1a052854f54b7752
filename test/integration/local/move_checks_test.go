package local_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/internal/move"
)

func TestAMoveIsPlannedCheckedAndThrottled(t *testing.T) {
	const objects, size, rate = 64, 512 << 10, 4 << 20
	p := newPlane(t)
	p.wantShards()
	p.up()
	api := p.api().CoreV1().ConfigMaps(namespace)
	for i := range objects {
		large := configMap(fmt.Sprint("large-", i))
		large.Data["filler"] = strings.Repeat("x", size)
		p.Expect(api.Create(p.ctx(), large, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	}
	stored := func(file string) string { return string(p.read(filepath.Join(p.dir, file))) }
	pids, record, spec := p.pids(), stored("record.json"), stored("spec.json")

	p.Expect(p.run("plan", "-f", "-")).To(HavePrefix("Nothing would move"))
	p.wantShards(shardOf("maps", "", "configmaps"))
	p.Expect(p.run("plan", "-f", "-")).To(MatchRegexp(`default +maps +\d+ +32 MiB +configmaps\n\n.* First the apiservers restart`))
	var forecast move.Forecast
	p.Expect(json.Unmarshal([]byte(p.run("plan", "-f", "-", "-o", "json")), &forecast)).To(Succeed())
	all, err := p.api().CoreV1().ConfigMaps(metav1.NamespaceAll).List(p.ctx(), metav1.ListOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(forecast.Transfers).To(ConsistOf(And(
		HaveField("To", "maps"), HaveField("Keys", BeNumerically("~", len(all.Items), 2)), HaveField("Bytes", BeNumerically("~", objects*size, size)),
	)))

	p.wantShards(shardOf("maps", "storage: {type: EmptyDir}", "configmaps"))
	p.Expect(p.upFails()).To(ContainSubstring("storage.allowDataLoss"))

	const noRoom = "of its quota of 32 MiB; raise the quota"
	p.wantShards(shardOf("maps", "quota: 32Mi", "configmaps"))
	_, stderr, err := p.try("plan", "-f", "-")
	p.Expect(err).To(MatchError("exit status 1"))
	p.Expect(stderr).To(ContainSubstring(noRoom))
	p.Expect(stored("spec.json")).To(Equal(spec))
	p.Expect(p.upFails()).To(And(ContainSubstring(noRoom), ContainSubstring("runs its former spec again")))
	p.Expect(p.pids()).To(Equal(pids))
	seenTwoEdits := strings.Replace(record, `"generation": 1`, `"generation": 3`, 1)
	p.Expect(stored("record.json")).To(Equal(seenTwoEdits))

	p.wantShards(shardOf("maps", "storage: {type: EmptyDir, allowDataLoss: true}", "configmaps"))
	p.spec += "      moves: {bytesPerSecond: " + strconv.Itoa(rate) + "}\n"
	_, stderr, err = p.try(upArgs...)
	p.Expect(err).NotTo(HaveOccurred(), stderr)
	t.Log(stderr)
	p.Expect(stderr).To(MatchRegexp(`\[=+ +\] \d+ of \d+`))
	// No machine is too slow for a lower bound. The limiter begins with a second's worth at most.
	p.Expect(p.moverSpent("comparing", "following")).To(BeNumerically(">=", (objects*size/rate-1)*time.Second))
	p.Expect(p.keysWith("maps", "/configmaps/default/large-")).To(HaveLen(objects))

	p.wantShards()
	p.Expect(p.run("plan", "-f", "-")).To(ContainSubstring("No apiserver restarts"))
}

// moverSpent returns the time between two steps in the mover's log.
func (p *plane) moverSpent(from, to string) time.Duration {
	p.t.Helper()
	log := string(p.read(filepath.Join(p.dir, "logs", "mover.log")))
	at := func(step string) time.Time {
		for line := range strings.Lines(log) {
			if fields := strings.Fields(line); strings.HasSuffix(line, "msg="+step+"\n") {
				logged, err := time.Parse(time.RFC3339, strings.TrimPrefix(fields[0], "time="))
				p.Expect(err).NotTo(HaveOccurred())
				return logged
			}
		}
		p.t.Fatalf("the mover's log has no step %s:\n%s", step, log)
		return time.Time{}
	}
	return at(to).Sub(at(from))
}

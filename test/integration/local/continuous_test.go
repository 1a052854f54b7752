package local_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/journal"
)

var restores = flag.Int("restores", 2, "how many of the 20 times of TestAPlaneIsRestoredToAnyTime get a plane; the others are extracted")

const (
	interval = 2 * time.Second
	// margin is what the docs allow a restore to a time to lack.
	margin = changelog.MaxMarkGap + time.Second
)

// record has the plane store its changes, and returns its folder there.
func (p *plane) record(to string, key ageKey, more string) string {
	p.say(fmt.Sprintf(`backups: {continuous: {interval: %s}, to: %q, recipients: [%s], %s}`, interval, to, key.Recipient(), more))
	base, query, _ := strings.Cut(to, "?")
	return strings.TrimSuffix(base+"/demo/demo?"+query, "?")
}

func (p *plane) restorable(folder string) []archive.Span {
	p.t.Helper()
	var listing archive.Listing
	p.Expect(json.Unmarshal([]byte(p.begin(p.untargeted("backup", "list", folder, "-o", "json")).result()), &listing)).To(Succeed())
	if len(listing.Continuous) == 0 {
		return nil
	}
	return listing.Continuous[0].Restorable
}

// awaitStored returns a time that is not before the call, once that can be restored.
func (p *plane) awaitStored(folder string) (now time.Time) {
	p.t.Helper()
	called := time.Now()
	p.Eventually(func(g Gomega) {
		spans := p.restorable(folder)
		g.Expect(spans).NotTo(BeEmpty())
		now = spans[len(spans)-1].Until
		g.Expect(now).To(BeTemporally(">", called.Add(time.Second)))
	}).WithPolling(500 * time.Millisecond).Should(Succeed())
	return now
}

func (p *plane) extracting(folder string, key ageKey, at string, flags ...string) job {
	return p.begin(p.untargeted(append([]string{"backup", "extract", folder, "--identity", key.file, "--at", at}, flags...)...))
}

// expectExtracted returns what the state at that time lacks.
func (p *plane) expectExtracted(j *journal.Journal, folder string, key ageKey, at time.Time) time.Duration {
	p.t.Helper()
	state, err := journal.Parse(p.extracting(folder, key, at.Format(time.RFC3339Nano), journal.ExtractFlags...).result())
	p.Expect(err).NotTo(HaveOccurred())
	lacking, err := j.Judge(state, at)
	p.Expect(lacking, err).To(BeNumerically("<=", margin), at.String())
	return lacking
}

func (p *plane) expectState(j *journal.Journal, at time.Time, within time.Duration) time.Duration {
	p.t.Helper()
	state, err := journal.Read(p.ctx(), p.config())
	p.Expect(err).NotTo(HaveOccurred())
	lacking, err := j.Judge(state, at)
	p.Expect(lacking, err).To(BeNumerically("<=", within), at.String())
	return lacking
}

func TestAPlaneIsRestoredToAnyTime(t *testing.T) {
	t.Parallel()
	three := strings.Replace(leasesShard, "replicas: 1", "replicas: 3", 1)
	s3, p := testenv.S3(t, testenv.S3Options{}), planeOf(t, three)
	key := p.newKey()
	folder := p.record(s3.URL("fleet"), key, "")
	p.env = s3.Env()
	p.routeAlways()
	p.deaths.Allow(deaths.Allowance{Process: ".*", Cause: "signal: killed"})
	p.up()
	j := journal.Start(t.Context(), p.config())
	began := p.awaitStored(folder)
	p.Eventually(p.text).Should(MatchRegexp(`Restorable: .*Z to now`))

	// One source stays, and then one is deleted as the default shard is replaced.
	p.wantShards(three, shardOf("maps", "", "configmaps", "secrets"))
	p.up()
	p.loseData(p.leader("leases"))
	p.awaitHealed()
	p.awaitStored(folder)
	p.signal(p.pids()[layout.Recorder], syscall.SIGKILL)
	p.run(rotateKey...)
	p.wantShards(three)
	p.up()
	p.add("expiring")
	ended := p.awaitStored(folder)
	time.Sleep(time.Duration(rand.Int64N(int64(interval))))
	destroyed := time.Now()
	nothing := exec.Command("sleep", "60")
	p.Expect(nothing.Start()).To(Succeed())
	p.killAll(nothing)
	j.Stop()
	p.Expect(p.list(folder)).To(HaveLen(1), "none of that takes a new snapshot")
	spans := p.restorable(folder)
	t.Log("restorable:", spans)
	// On a busy machine, a fault can keep marks apart for longer than the margin.
	times := journal.Times(spans, began, ended, 20)
	p.Expect(times).To(HaveLen(20), "most of the time can be restored")

	restored := func(at string, judge func(q *plane)) {
		q := planeOf(t, shardOf("other", "", "secrets"))
		q.env = p.env
		q.up(append(key.opening(folder), "--at", at)...)
		judge(q)
		q.down()
	}
	restored("latest", func(q *plane) {
		t.Log("the latest lacks", q.expectState(j, time.Now(), time.Since(destroyed)+interval+5*time.Second)-time.Since(destroyed))
		expiring := q.keysWith("default", "/events/"+namespace+"/expiring")
		q.Expect(expiring).To(HaveLen(1))
		for _, lease := range expiring {
			q.Expect(q.etcd("default").TimeToLive(q.ctx(), lease)).To(HaveField("TTL", BeNumerically("~", 3600, 200)))
		}
	})
	var worst time.Duration
	for i, at := range times {
		if worst = max(worst, p.expectExtracted(j, folder, key, at)); i < *restores {
			restored(at.Format(time.RFC3339Nano), func(q *plane) { q.expectState(j, at, margin) })
		}
	}
	t.Log("20 times lack at most", worst)

	p.Expect(p.extracting(folder, key, began.Add(-time.Hour).Format(time.RFC3339)).failure()).To(ContainSubstring("the first time that can is " + spans[0].From.Format(time.RFC3339)))
	p.Expect(p.extracting(folder, key, time.Now().Format(time.RFC3339)).failure()).To(ContainSubstring("the last time that can is " + spans[len(spans)-1].Until.Format(time.RFC3339)))
}

func TestContinuousBackupOutlastsItsStoreAndShowsItsGaps(t *testing.T) {
	t.Parallel()
	s3, p := testenv.S3(t, testenv.S3Options{}), planeOf(t, leasesShard)
	var down atomic.Bool
	endpoint, err := url.Parse(s3.Endpoint)
	p.Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(endpoint)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() && r.Method == http.MethodPut {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	key := p.newKey()
	folder := p.record(strings.Replace(s3.URL("fleet"), s3.Endpoint, front.URL, 1), key, "")
	p.env = s3.Env()
	p.up()
	j := journal.Start(t.Context(), p.config())
	defer j.Stop()
	first := p.awaitStored(folder)
	compact := func() {
		p.Expect(p.etcd("default").Compact(p.ctx(), p.revision("default"))).Error().NotTo(HaveOccurred())
	}
	lagging := func() bool { return meta.IsStatusConditionTrue(p.status().Conditions, v1alpha1.ConditionBackupLagging) }

	t.Log("changes wait for a store that is down, also through a compaction")
	down.Store(true)
	p.Eventually(lagging).WithPolling(2 * time.Second).Should(BeTrue())
	meanwhile := time.Now().Add(-10 * time.Second)
	p.Expect(p.status().Backups.Continuous).To(And(
		HaveField("Message", ContainSubstring(".seg")), HaveField("Restorable", ConsistOf(HaveField("Until.Time", BeTemporally("<", meanwhile))))))
	compact()
	down.Store(false)
	p.awaitStored(folder)
	p.Eventually(lagging).Should(BeFalse())
	p.Expect(p.list(folder)).To(HaveLen(1), "that takes no new snapshot")
	p.expectExtracted(j, folder, key, meanwhile)

	t.Log("changes that are compacted away unread leave a gap")
	p.deaths.Allow(deaths.Allowance{Process: layout.Recorder, Cause: "signal: killed"})
	recorder := p.pids()[layout.Recorder]
	p.freeze(recorder)
	time.Sleep(2 * time.Second)
	lost := time.Now()
	time.Sleep(time.Second)
	compact()
	p.signal(recorder, syscall.SIGKILL)
	later := p.awaitStored(folder)
	spans := p.restorable(folder)
	p.Expect(spans).To(HaveLen(2))
	p.Expect(p.extracting(folder, key, lost.Format(time.RFC3339Nano)).failure()).To(ContainSubstring(
		"the nearest times that can are %s and %s", spans[0].Until.Format(time.RFC3339), spans[1].From.Format(time.RFC3339)))
	p.expectExtracted(j, folder, key, later)

	t.Log("a restore in place goes back past that gap, and leaves another")
	j.Stop()
	p.run(append(key.restoreArgs(folder), "--at", first.Format(time.RFC3339))...)
	p.expectState(j, first, margin)
	state, err := journal.Parse(p.extracting(folder, key, p.awaitStored(folder).Format(time.RFC3339), journal.ExtractFlags...).result())
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(j.Judge(state, first)).To(BeNumerically("<=", margin))
	p.Eventually(p.status).Should(HaveField("Backups.Continuous.Restorable", HaveLen(3)))
	p.expectExtracted(j, folder, key, later)
}

func TestContinuousBackupFollowsARebuildAndRetention(t *testing.T) {
	t.Parallel()
	p := planeOf(t, strings.Replace(leasesShard, "replicas: 1", "replicas: 1, "+inMemory, 1))
	key := p.newKey()
	folder := p.record(t.TempDir(), key, `schedule: "@every 15s", keep: 2`)
	p.deaths.Allow(deaths.LostLeases)
	p.up()
	p.awaitStored(folder)
	p.loseData("etcd-leases-0")
	p.awaitHealed()
	j := journal.Start(t.Context(), p.config())
	defer j.Stop()
	p.expectExtracted(j, folder, key, p.awaitStored(folder))

	p.Eventually(p.list).WithArguments(folder).WithPolling(time.Second).Should(HaveEach(And(HaveField("Scheduled", true), HaveField("Complete", true))))
	p.run("local", "down")
	kept, spans := p.list(folder), p.restorable(folder)
	p.Expect(kept[0].Time).To(BeTemporally("~", spans[0].From, time.Second))
	p.expectExtracted(j, folder, key, spans[0].From.Add(time.Second))
	state, err := journal.Parse(p.extracting(folder, key, "latest", journal.ExtractFlags...).result())
	p.Expect(err).NotTo(HaveOccurred())
	j.Stop()
	p.Expect(j.Judge(state, time.Now())).To(BeZero(), "a plane that is stopped has stored its last write")
}

func TestDamagedSegmentsAreRefusedByName(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	key := p.newKey()
	folder := p.record(t.TempDir(), key, "")
	p.up()
	j := journal.Start(t.Context(), p.config())
	early := p.awaitStored(folder)
	p.Eventually(p.segments).WithArguments(folder).Should(HaveLen(len(p.segments(folder)) + 4))
	late := p.awaitStored(folder)
	j.Stop()
	p.run("local", "down")
	all := p.segments(folder)
	last, victim, next := all[len(all)-1], all[len(all)-4], all[len(all)-3]
	whole, other := p.read(victim), p.read(next)
	flipped := func(i int) []byte { return slices.Concat(whole[:i], []byte{whole[i] ^ 1}, whole[i+1:]) }
	number := func(file string) string { return filepath.Base(file)[:10] }

	for cause, damage := range map[string]func(){
		"is damaged: it is truncated, by 9 bytes":     func() { p.write(victim, whole[:len(whole)-9]) },
		"is damaged: it is truncated;":                func() { p.write(victim, whole[:100]) },
		"is damaged: it does not have its checksum":   func() { p.write(victim, flipped(len(whole)-20)) },
		"is damaged: it does not have its checksum, ": func() { p.write(victim, flipped(30)) },
		"so segments have been reordered":             func() { p.write(victim, other); p.write(next, whole) },
		"is missing":                                  func() { p.Expect(os.Remove(victim)).To(Succeed()) },
	} {
		damage()
		for _, at := range []string{"latest", late.Format(time.RFC3339)} {
			q := planeOf(t)
			p.Expect(q.upFails(append(key.opening(folder), "--at", at)...)).To(And(ContainSubstring("segment "+number(victim)), ContainSubstring(cause)))
			p.Expect(os.ReadDir(q.dir)).To(BeEmpty())
		}
		p.Expect(p.begin(p.untargeted("backup", "verify", filepath.Join(victim, "../.."))).failure()).To(ContainSubstring(cause))
		p.expectExtracted(j, folder, key, early)
		p.write(victim, whole)
		p.write(next, other)
	}
	p.Expect(os.Remove(last)).To(Succeed())
	p.Expect(p.extracting(folder, key, "latest").failure()).To(And(ContainSubstring("segment "+number(last)), ContainSubstring("is missing")))
}

func (p *plane) segments(folder string) []string {
	files, err := filepath.Glob(folder + "/changes-*/_segments/*.seg")
	p.Expect(err).NotTo(HaveOccurred())
	return files
}

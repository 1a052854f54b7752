package simulation

import (
	"context"
	"flag"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

var (
	sequences = flag.Int("sequences", 2000, "how many seeded sequences are run")
	firstSeed = flag.Int("seed", 0, "the seed of the first")
)

const (
	shardName = "s"
	// stormSeconds of edits, faults and crashes are followed by at most calmLimit.
	stormSeconds = 25
	calmLimit    = 2 * time.Hour
)

// epoch is where a fake clock begins.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// origin is what every sequence starts from.
type origin struct {
	hcp   *v1alpha1.HostedControlPlane
	files files
	keys  *keys
}

func newOrigin(t *testing.T) origin {
	o := origin{files: files{}, hcp: testshard.Spec(t, `{version: v1.34.3, controllerAvailabilityPolicy: SingleReplica, healing: {replaceAfter: 1m},
		backups: {to: "s3://backups/all", unencrypted: true},
		etcd: {managed: {shards: [{name: `+shardName+`, replicas: 3, quota: 128Mi, resources: [{resource: configmaps}]}]}}}`)}
	o.hcp.Generation = 1
	p, errs := plane.Resolve(o.hcp, record.New(record.Owner{}, &o.hcp.Spec, epoch))
	NewWithT(t).Expect(errs).To(BeEmpty())
	var err error
	o.keys, err = syncKeys(t.Context(), o.files, p, epoch)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return o
}

func (o origin) newWorld(seed int) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(uint64(seed), 0)), hcp: o.hcp.DeepCopy(), files: maps.Clone(o.files), synced: o.keys, route: 1,
		founded: map[string]*cluster{}, secretKeys: map[string]bool{}, locks: map[string]context.Context{}, reasons: map[string]bool{},
		wakeups: make(chan struct{}, 1),
	}
	s := &w.hcp.Spec.Etcd.Managed.Shards[0]
	s.Replicas, s.Storage = []int32{1, 3, 3}[w.IntN(3)], storage(w.IntN(3) == 0)
	if w.IntN(4) == 0 {
		s.Resources[0].Resource = "events"
	}
	w.record = record.New(record.Owner{Name: w.hcp.Name}, &w.hcp.Spec, time.Now())
	w.record.Keyring = o.keys.serial
	w.tell("%d members of %s on %s", s.Replicas, s.Resources[0].Resource, s.Storage.Type)
	return w
}

func TestSeededSequences(t *testing.T) {
	o, workers := newOrigin(t), runtime.GOMAXPROCS(0)
	var reached sync.Map
	t.Run("all", func(t *testing.T) {
		for worker := range workers {
			t.Run(strconv.Itoa(worker), func(t *testing.T) {
				t.Parallel()
				for seed := *firstSeed + worker; seed < *firstSeed+*sequences && !t.Failed(); seed += workers {
					synctest.Test(t, func(t *testing.T) {
						w := o.newWorld(seed)
						if w.play(t.Context()); len(w.breaches) > 0 {
							t.Errorf("seed %d: %v\n%s", seed, w.breaches[0], w.tale())
						}
						for reason := range w.reasons {
							reached.Store(reason, true)
						}
					})
				}
			})
		}
	})
	if t.Failed() || *sequences < 2000 {
		return
	}
	for _, reason := range []string{
		"ShardFormed", "Reshaping", "RestartingMember", "LeaderMoved", "MemberRemoved", "VolumeReleased", "Defragmented",
		"MemberReplaced", "MemberAbandoned", "ShardRebuilt", "ShardStartedEmpty", "QuorumLost", "DataLost", "ShardUnavailable",
		"Upgraded", "Rotating", "RotatingEncryptionKey", "BackupSucceeded", "Restored",
	} {
		_, ok := reached.Load(reason)
		NewWithT(t).Expect(ok).To(BeTrue(), "no sequence came to %s", reason)
	}
}

func (w *world) play(ctx context.Context) {
	p := w.startProcess(ctx)
	defer func() { p.crash() }()
	events := slices.Concat(edits, faults)
	switch w.IntN(40) {
	case 0:
		events = slices.Concat(events, slowEdits)
	case 1, 2, 3, 4, 5, 6, 7, 8:
		events = edits // then no loss at all is excused
	}
	// Some storms hit the founding.
	for range 8 * min(1, w.IntN(8)) {
		p.second(nil)
	}
	w.stormy = true
	odds := 20 + w.IntN(100)
	for range stormSeconds {
		p.second(func() {
			switch n := w.IntN(odds); {
			case n < 2:
				e := w.pick(events)
				w.tell("%s", e.name)
				e.happen(w)
			case n == 2 && w.IntN(2) == 0:
				w.tell("the process crashes")
				p.crash()
				synctest.Wait()
				p = w.startProcess(ctx)
			}
		})
	}
	w.endStorm()
	if p.settle() {
		p.idle()
	}
}

// second lets calls through, with meanwhile before each, and then has a second pass. In a storm some calls take longer.
func (p *process) second(meanwhile func()) {
	for calls := 0; ; calls++ {
		if synctest.Wait(); meanwhile != nil {
			meanwhile()
		}
		if p.ctx.Err() != nil || p.stormy && p.IntN(30) == 0 || !p.letOneThrough() {
			break
		}
		if calls > 10_000 {
			p.breach("the reconciler spins")
			break
		}
	}
	p.tick()
	time.Sleep(time.Second)
}

func (w *world) endStorm() {
	w.tell("the storm ends")
	w.stormy = false
	w.edit(func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Quiesced, spec.Hibernated = false, false })
	for _, s := range w.sets {
		for _, p := range s.pods {
			if p != nil {
				p.frozen = false
			}
		}
	}
}

// settle reports whether the plane has come to be Ready, with all that the spec asks for.
func (p *process) settle() bool {
	// Most nodes come back soon. The others' members are replaced, unless the shard needs them.
	began, powerOnAt := time.Now(), []int{0, 3, 10, 150}[p.IntN(4)]
	for second := 0; len(p.breaches) == 0; second++ {
		if second == powerOnAt {
			p.powerOn()
		}
		p.second(nil)
		p.judgeStatus(began)
		ready := meta.FindStatusCondition(p.hcp.Status.Conditions, v1alpha1.ConditionReady)
		switch {
		case ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == p.hcp.Generation && p.record.Backups.Running == nil && p.unmet() == "":
			return true
		case time.Since(began) > calmLimit:
			p.breach("the plane does not reach its spec: it lacks %q, and is %+v", p.unmet(), ready)
		case second%10 == 9:
			p.followRunbook()
		}
	}
	return false
}

// idle fails on a write to a plane that is at rest, once the last news has been taken in.
func (p *process) idle() {
	quiet := func(seconds int) bool {
		before := p.writes
		for range seconds {
			p.second(nil)
		}
		return p.writes == before
	}
	for range 5 {
		if quiet(12) {
			return
		}
	}
	p.breach("an idle plane causes writes")
}

package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// event is one thing that a storm can bring.
type event struct {
	name   string
	weight int
	happen func(w *world)
}

var edits = []event{
	{"edit replicas", 6, editShard(func(_ *world, s *v1alpha1.ManagedEtcdShard) { s.Replicas = 4 - s.Replicas })},
	{"edit the storage", 6, editShard(func(_ *world, s *v1alpha1.ManagedEtcdShard) { s.Storage = storage(s.Storage.Type != v1alpha1.EmptyDir) })},
	{"edit the quota", 4, editShard(func(w *world, s *v1alpha1.ManagedEtcdShard) {
		s.Quota = resource.NewQuantity(int64(1+w.IntN(4))<<26, resource.BinarySI)
	})},
	{"upgrade", 2, editSpec(func(s *v1alpha1.HostedControlPlaneSpec) { s.Version = "v1.35.0" })},
	{"quiesce or resume", 1, editSpec(func(s *v1alpha1.HostedControlPlaneSpec) { s.Quiesced = !s.Quiesced })},
	{"hibernate or wake", 1, editSpec(func(s *v1alpha1.HostedControlPlaneSpec) { s.Hibernated = !s.Hibernated })},
	{"restart the shard", 4, func(w *world) {
		w.annotate(v1alpha1.RestartRequestPrefix+w.record.Shards[1].Built().Names().Workload, w.newID())
	}},
	{"restart the apiserver", 1, func(w *world) { w.annotate(v1alpha1.RestartRequestPrefix+kubebin.APIServer, w.newID()) }},
	{"defragment", 1, func(w *world) { w.annotate(v1alpha1.DefragRequestPrefix+shardName, w.newID()) }},
	{"back up", 1, func(w *world) { w.annotate(v1alpha1.BackupRequestAnnotation, w.newID()) }},
}

// These make new keys, which is slow, so few sequences have them.
var slowEdits = []event{
	{"rotate a CA", 8, func(w *world) { w.annotate(v1alpha1.RotateAnnotation("etcd-"+shardName+"-peer-signer"), w.newID()) }},
	{"rotate the key of Secrets", 12, func(w *world) { w.annotate(v1alpha1.RotateEncryptionAnnotation, w.newID()) }},
	{"restore", 8, func(w *world) {
		w.annotate(v1alpha1.RestoreRequestAnnotation, fmt.Sprintf(`{"from": "s3://backups/%s", "confirm": %q}`, w.newID(), w.record.Confirmation()))
	}},
}

var faults = []event{
	{"delete a pod", 4, strike(func(s *set, p *pod) { s.remove(p.ordinal) })},
	{"freeze or thaw", 3, strike(func(_ *set, p *pod) { p.frozen = p.started && !p.frozen })},
	{"power a node off", 2, strike(func(_ *set, p *pod) {
		if p.off, p.ready = cmp.Or(p.off, time.Now()), false; p.claim != nil {
			p.claim.off = p.off
		}
	})},
	{"lose a volume", 2, strike(func(s *set, p *pod) {
		s.remove(p.ordinal)
		s.claims[p.ordinal] = nil
	})},
	{"damage a volume", 2, strike(func(_ *set, p *pod) {
		if d := p.data(); d != nil {
			d.damaged = true
		}
	})},
}

func (w *world) pick(events []event) event {
	var total int
	for _, e := range events {
		total += e.weight
	}
	n := w.IntN(total)
	return events[slices.IndexFunc(events, func(e event) bool {
		n -= e.weight
		return n < 0
	})]
}

func storage(inMemory bool) *v1alpha1.ShardStorage {
	if inMemory {
		return &v1alpha1.ShardStorage{Type: v1alpha1.EmptyDir, AllowDataLoss: true}
	}
	return &v1alpha1.ShardStorage{Type: v1alpha1.PersistentVolume}
}

func (w *world) edit(change func(*v1alpha1.HostedControlPlaneSpec)) {
	next := w.hcp.DeepCopy()
	if change(&next.Spec); !equality.Semantic.DeepEqual(next.Spec, w.hcp.Spec) {
		next.Generation++
		w.hcp = next
		w.wake()
	}
}

func editSpec(change func(*v1alpha1.HostedControlPlaneSpec)) func(*world) {
	return func(w *world) { w.edit(change) }
}

func editShard(change func(*world, *v1alpha1.ManagedEtcdShard)) func(*world) {
	return func(w *world) {
		w.edit(func(spec *v1alpha1.HostedControlPlaneSpec) { change(w, &spec.Etcd.Managed.Shards[0]) })
	}
}

func (w *world) annotate(key, value string) {
	w.hcp = w.hcp.DeepCopy()
	metav1.SetMetaDataAnnotation(&w.hcp.ObjectMeta, key, value)
	w.wake()
}

// strike picks a member, mostly of the shard that is edited.
func strike(hit func(*set, *pod)) func(*world) {
	return func(w *world) {
		if len(w.sets) == 0 {
			return
		}
		s := w.sets[len(w.sets)-1]
		if w.IntN(8) == 0 {
			s = w.sets[w.IntN(len(w.sets))]
		}
		p := s.pods[w.IntN(max(1, int(s.shard.Replicas)))]
		if p == nil || !p.off.IsZero() {
			return
		}
		w.tell("  of %s", s.name(p.ordinal))
		hit(s, p)
		s.faults++
		s.excuse(nil)
		s.touch()
	}
}

// powerOn brings every node back. Its pods start anew.
func (w *world) powerOn() {
	for _, s := range w.sets {
		for i, p := range s.pods {
			if c := s.claims[i]; c != nil {
				c.off = time.Time{}
			}
			if p != nil && !p.off.IsZero() {
				w.tell("the node of %s is back", s.name(i))
				s.remove(i)
				s.faults++
				s.touch()
			}
		}
	}
}

// followRunbook does what a person would for a shard that waits for one.
func (w *world) followRunbook() {
	w.replaceDamagedFounders()
	for _, told := range w.hcp.Status.Shards {
		if told.Healing == nil || !(heal.Finding{Reason: heal.Reason(told.Healing.Reason)}).NeedsIntervention() {
			continue
		}
		s, from := w.setOf(w.record.Shard(told.Name).Built()), v1alpha1.RecoverFromNewest
		if slices.ContainsFunc(s.pods[:], func(p *pod) bool { return p != nil && !p.off.IsZero() }) {
			w.powerOn()
			return
		}
		if !slices.ContainsFunc(s.pods[:], func(p *pod) bool { return p != nil && p.data() != nil && !p.data().damaged }) {
			from = v1alpha1.RecoverEmpty
		}
		w.tell("a person asks to recover shard %s from %s", told.Name, from)
		w.annotate(v1alpha1.RecoverRequestPrefix+told.Name, from+"/"+w.newID())
	}
}

// replaceDamagedFounders is for a shard that has never formed, which nothing heals.
func (w *world) replaceDamagedFounders() {
	for _, s := range w.sets {
		for i, p := range s.pods {
			if built := s.built(); built != nil && built.Phase == record.Founding && p != nil && p.crashes() {
				w.tell("a person deletes %s and its claim", s.name(i))
				s.pods[i], s.claims[i] = nil, nil
				s.faults++
				s.touch()
			}
		}
	}
}

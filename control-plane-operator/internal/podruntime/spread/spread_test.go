package spread

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/internal/move"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func node(name, zone string) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: zone}}}
}

func member(reason string, since time.Duration) Member {
	scheduled := corev1.PodCondition{Type: corev1.PodScheduled, Reason: reason, LastTransitionTime: metav1.NewTime(now.Add(-since))}
	return Member{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "m"}, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{scheduled}}}}
}

func on(node string, since time.Duration) Member {
	m := member("", since)
	m.Pod.Spec.NodeName = node
	return m
}

func waiting(since time.Duration) Member { return member(corev1.PodReasonUnschedulable, since) }

func (m Member) withoutVolume() Member {
	m.NeedsVolume = true
	return m
}

func (m Member) tiedTo(topology, value string) Member {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: topology, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
	m.Volume = &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}},
	}}
	return m
}

func TestDecide(t *testing.T) {
	const host, zone, long = corev1.LabelHostname, corev1.LabelTopologyZone, time.Hour
	nodes := []corev1.Node{node("a1", "a"), node("a2", "a"), node("b1", "b"), node("c1", "c")}
	for name, c := range map[string]struct {
		members []Member
		want    Waiver
	}{
		"all placed, even on one node":   {[]Member{on("a1", long), on("a1", long)}, Waiver{}},
		"none placed":                    {[]Member{waiting(long), waiting(long)}, Waiver{}},
		"not yet tried":                  {[]Member{on("a1", long), member("", long)}, Waiver{}},
		"its disk is on a peer's node":   {[]Member{on("a1", long), waiting(0).tiedTo(host, "a1")}, Waiver{Share: Node}},
		"its volume is in a peer's zone": {[]Member{on("a1", long), waiting(0).tiedTo(zone, "a")}, Waiver{Share: Zone, Again: patience}},
		"its disk is in a peer's zone":   {[]Member{on("a1", long), waiting(long).tiedTo(host, "a2")}, Waiver{Share: Zone}},
		"that zone has no other node":    {[]Member{on("b1", long), waiting(0).tiedTo(zone, "b")}, Waiver{Share: Node}},
		"no peer is in its volume's way": {[]Member{on("a1", long), waiting(long).tiedTo(host, "c1")}, Waiver{}},
		"its volume's node is gone":      {[]Member{on("a1", long), waiting(long).tiedTo(host, "gone")}, Waiver{}},
		"that zone's other node is full": {[]Member{on("a1", long), waiting(long).tiedTo(zone, "a")}, Waiver{Share: Node, GaveUpOn: "m"}},
		"an autoscaler may yet help":     {[]Member{on("a1", long), waiting(time.Minute)}, Waiver{Again: time.Minute}},
		"the zone goes first":            {[]Member{on("a1", long), waiting(patience)}, Waiver{Share: Zone, GaveUpOn: "m", Again: nextConcession}},
		"and then the node":              {[]Member{on("a1", long), waiting(long)}, Waiver{Share: Node, GaveUpOn: "m"}},
		"a new volume waits longer":      {[]Member{on("a1", long), waiting(9 * time.Minute).withoutVolume()}, Waiver{Again: time.Minute}},
		"the first node has just come":   {[]Member{on("a1", 0), waiting(long).withoutVolume()}, Waiver{Again: patienceForVolume}},
	} {
		NewWithT(t).Expect(Decide(c.members, nodes, now)).To(Equal(c.want), name)
	}
}

func TestADrainWaivesNothingWhereThereAreNoZonesToChooseFrom(t *testing.T) {
	for _, zone := range []string{"", "only"} {
		members := []Member{on("1", time.Hour), waiting(time.Hour).tiedTo(corev1.LabelHostname, "2")}
		NewWithT(t).Expect(Decide(members, []corev1.Node{node("1", zone), node("2", zone)}, now)).To(BeZero(), zone)
	}
}

func TestAMoveOutwaitsItsMembers(t *testing.T) {
	NewWithT(t).Expect(move.PrepareLimit - patienceForVolume - nextConcession).To(BeNumerically(">", 3*time.Minute))
}

func TestZonesCountsOnlyNodesThatCouldTakeAMember(t *testing.T) {
	g, tainted := NewWithT(t), node("control", "")
	tainted.Spec.Taints = []corev1.Taint{{Key: "control", Effect: corev1.TaintEffectNoSchedule}}
	count := func(s corev1.PodSpec) []int {
		with, without := Zones(s, []corev1.Node{node("a1", "a"), node("bare", ""), tainted})
		return []int{with, without}
	}
	g.Expect(count(corev1.PodSpec{})).To(Equal([]int{1, 1}))
	g.Expect(count(corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelHostname: "a1"}})).To(Equal([]int{1, 0}))
	g.Expect(count(corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: "control"}}})).To(Equal([]int{1, 2}))
}

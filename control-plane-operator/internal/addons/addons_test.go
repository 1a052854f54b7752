package addons

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
	"github.com/shardplane/shardplane/support/component"
)

var noon = time.Date(2030, 1, 31, 8, 0, 0, 0, time.UTC)

func TestTheFirstFormatsStillOpen(t *testing.T) {
	g := NewWithT(t)
	stored, err := os.ReadFile("testdata/revision-1.json")
	g.Expect(err).NotTo(HaveOccurred())
	content, err := decodeRevision(stored)
	g.Expect(content, err).To(HaveField("Identity.User", "ccm"))
	data, _ := encodeRevision(*content)
	g.Expect(string(data)).To(Equal(string(stored)), "other bytes would be a new revision, and roll every add-on")

	var configMap corev1.ConfigMap
	stored, err = os.ReadFile("testdata/installation-1.yaml")
	g.Expect(yaml.Unmarshal(stored, &configMap), err).To(Succeed())
	g.Expect(parseInstallation(&configMap)).To(Equal(installation{revision: "0123456789", turn: rolling, wellSince: noon}))
	configMap.Data["format"] = "2"
	g.Expect(parseInstallation(&configMap)).Error().To(MatchError(ContainSubstring("run the release that wrote it")))
}

func TestATurnEndsOnlyAfterAWholeSoak(t *testing.T) {
	have := installation{turn: rolling}
	for minute, round := range []struct {
		phase     v1alpha1.AddOnPhase
		planeWell bool
		want      turn
	}{
		{v1alpha1.AddOnProgressing, true, rolling},
		{v1alpha1.AddOnReady, true, rolling},
		{v1alpha1.AddOnReady, false, failing},
		{v1alpha1.AddOnReady, true, rolling},
		{v1alpha1.AddOnFailing, true, failing},
		{v1alpha1.AddOnReady, true, rolling},
		{v1alpha1.AddOnReady, true, rolling},
		{v1alpha1.AddOnReady, true, ""},
		{v1alpha1.AddOnFailing, false, ""},
	} {
		have = have.judged(round.phase, round.planeWell, 2*time.Minute, noon.Add(time.Duration(minute)*time.Minute))
		NewWithT(t).Expect(have.turn).To(Equal(round.want), "minute %d", minute)
	}
}

func TestAnErrorIsAFailureOnceItLasts(t *testing.T) {
	g, blip := NewWithT(t), errors.New("no match")
	first := judge("r", nil, blip, outcome{}, installation{}, noon)
	g.Expect(first.phase).To(Equal(v1alpha1.AddOnProgressing))
	g.Expect(judge("r", nil, blip, first, installation{}, noon.Add(errorPatience)).phase).To(Equal(v1alpha1.AddOnFailing))
	g.Expect(judge("r", nil, blip, outcome{}, installation{turn: failing}, noon).phase).To(Equal(v1alpha1.AddOnFailing), "a restart must not lift a halt")
	g.Expect(judge("r", nil, brokenError{blip}, outcome{}, installation{}, noon).phase).To(Equal(v1alpha1.AddOnFailing))
	stuck := []component.Status{{Settled: true}, {Reason: component.ProgressDeadlineExceeded}}
	g.Expect(judge("r", stuck, nil, outcome{}, installation{}, noon).phase).To(Equal(v1alpha1.AddOnFailing))
	slow := judge("r", []component.Status{{}}, nil, outcome{}, installation{}, noon)
	g.Expect(slow.phase).To(Equal(v1alpha1.AddOnProgressing))
	g.Expect(judge("r", []component.Status{{}}, nil, slow, installation{}, noon.Add(readyPatience)).phase).To(Equal(v1alpha1.AddOnFailing))
	g.Expect(judge("r", stuck[:1], nil, first, installation{}, noon)).To(Equal(outcome{revision: "r", phase: v1alpha1.AddOnReady}))
}

func newRollout(limit int, namespaces ...string) *rollout {
	return &rollout{fleet: waves.Fleet{
		Limit: limit, Wake: func(string) {}, Namespaces: func() (sets.Set[string], error) { return sets.New(namespaces...), nil },
	}}
}

func TestTurns(t *testing.T) {
	g, r := NewWithT(t), newRollout(1, "a", "b", "c")
	well := func(wave int) candidate { return candidate{wave: wave, serves: true, well: true} }
	taken := func(t turn) candidate { return candidate{wave: 1, updated: true, turn: t, serves: true} }

	g.Expect(r.ask("a", well(1))).To(Equal(waves.Unknown), "until all have told")
	g.Expect(r.ask("c", well(2))).To(Equal(waves.Unknown))
	g.Expect(r.ask("b", well(1))).To(Equal(waves.AwaitTurn))
	g.Expect(r.ask("a", well(1))).To(Equal(waves.Begin))
	g.Expect(r.ask("a", well(1))).To(Equal(waves.Begin), "its installation lags")
	g.Expect(r.ask("b", well(1))).To(Equal(waves.AwaitTurn))

	born := candidate{wave: waves.Last, isNew: true, serves: true}
	for _, canary := range []candidate{
		taken(failing), {wave: 1, updated: true, turn: rolling}, {wave: 1, updated: true, turn: failing, asleep: true},
	} {
		r.ask("a", canary)
		g.Expect(r.ask("b", well(1))).To(Equal(waves.Halted), "%+v", canary)
		g.Expect(r.ask("new", born)).To(Equal(waves.Halted))
	}
	r.ask("a", taken(rolling))
	g.Expect(r.ask("new", born)).To(Equal(waves.Begin), "it has nothing to keep")
	r.leave("new")
	g.Expect(newRollout(0, "new").ask("new", born)).To(Equal(waves.AwaitTurn))

	r.ask("a", taken(""))
	g.Expect(r.ask("c", well(2))).To(Equal(waves.AwaitWave))
	g.Expect(r.ask("b", candidate{wave: 1, serves: true})).To(Equal(waves.AwaitHealth))
	g.Expect(r.ask("c", well(2))).To(Equal(waves.AwaitWave))
	r.ask("b", candidate{wave: 1, asleep: true})
	g.Expect(r.ask("c", well(2))).To(Equal(waves.Begin))

	g.Expect(newRollout(0, "a").ask("a", candidate{turn: failing})).To(Equal(waves.Begin), "the next revision may be the cure")
}

func TestAnAddOnsStatus(t *testing.T) {
	done, old := installation{revision: "new"}, installation{revision: "old", turn: failing}
	for want, installed := range map[string]map[string]installation{
		"Ready 2: every plane":                           {"a": done, "b": done},
		"Reconciling 1: it has yet to roll through b":    {"a": done, "b": old},
		"Reconciling 0: it has yet to roll through a, b": {"a": {revision: "new", turn: rolling}},
		"Stalled 1: it is failing in a":                  {"a": {revision: "new", turn: failing}, "b": done},
		"Reconciling 2: it has yet to be removed from c": {"a": done, "b": done, "c": done},
	} {
		status := survey{revision: "new", selected: []string{"a", "b"}, installed: installed}.status(&v1alpha1.ControlPlaneAddOn{})
		c := status.Conditions[len(status.Conditions)-1]
		g := NewWithT(t)
		g.Expect(fmt.Sprintf("%s %d: %s", c.Type, status.UpdatedPlanes, c.Message)).To(HavePrefix(want))
		g.Expect(meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)).To(Equal(c.Type == v1alpha1.ConditionReady))
	}
}

func TestTheLaterOfTwoOverlappingNamesIsRefused(t *testing.T) {
	var all []v1alpha1.ControlPlaneAddOn
	for i, name := range []string{"cilium-hubble", "cilium", "ciliumx", "cilium-hubble-ui"} {
		all = append(all, v1alpha1.ControlPlaneAddOn{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(noon.AddDate(0, 0, i))}})
	}
	for i, problems := range []int{0, 1, 0, 1} {
		NewWithT(t).Expect(checkName(&all[i], all)).To(HaveLen(problems), all[i].Name)
	}
}

package podruntime

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/stateful"
)

// threeRevisions has the templates a, b and c. The first can no longer run.
func threeRevisions() (history []stateful.Revision, usable func(stateful.Revision) error) {
	for i, hash := range []string{"a", "b", "c"} {
		template := &corev1.PodTemplateSpec{}
		template.Annotations = map[string]string{"shardplane.io/template-hash": hash}
		history = append(history, stateful.Revision{Number: int64(i + 1), Template: template})
	}
	return history, func(r stateful.Revision) error {
		if r.Number == 1 {
			return errors.New("it is too old")
		}
		return nil
	}
}

func TestUndo(t *testing.T) {
	history, usable := threeRevisions()
	for _, c := range []struct {
		request, instead, message string
		phase                     v1alpha1.RequestPhase
	}{
		{"2", "b", "stays until the spec changes", v1alpha1.RequestSucceeded},
		{"2/again", "b", "stays until the spec changes", v1alpha1.RequestSucceeded},
		{"3", "", "what the spec asks for", v1alpha1.RequestSucceeded},
		{"1", "before", "it is too old", v1alpha1.RequestFailed},
		{"4", "before", `no revision "4"`, v1alpha1.RequestFailed},
		{"two", "before", `no revision "two"`, v1alpha1.RequestFailed},
	} {
		w := record.Workload{TemplateHash: "c", Instead: "before"}
		undo(&w, "default", c.request, history, usable, "demo")
		NewWithT(t).Expect(w).To(And(HaveField("Instead", c.instead),
			HaveField("Undo.Request", c.request), HaveField("Undo.Phase", c.phase), HaveField("Undo.Message", ContainSubstring(c.message))))
	}
}

func TestTemplateThatIsGoneOrUnfitIsForgotten(t *testing.T) {
	g := NewWithT(t)
	history, usable := threeRevisions()
	g.Expect(standIn(&record.Workload{Instead: "b"}, history, usable)).To(BeIdenticalTo(history[1].Template))
	for _, hash := range []string{"a", "gone"} {
		w := record.Workload{TemplateHash: "c", LastGoodHash: hash, Instead: hash, Rejected: "why"}
		g.Expect(standIn(&w, history, usable)).To(BeNil())
		g.Expect(w).To(Equal(record.Workload{TemplateHash: "c"}))
	}
}

func TestTemplateIsRejectedOnlyIfAnotherWasGood(t *testing.T) {
	for name, c := range map[string]struct {
		goodHash, stuckHash string
		rejected            bool
	}{
		"the wanted template is stuck":    {"old", "new", true},
		"none was ever good":              {"", "new", false},
		"the stuck one was good before":   {"new", "new", false},
		"the spec has moved on meanwhile": {"old", "older", false},
		"nothing is stuck":                {"old", "", false},
	} {
		w, _ := judgeTemplate(record.Workload{TemplateHash: "new"}, observed.Shard{Good: c.goodHash})
		w, _ = judgeTemplate(w, observed.Shard{Stuck: c.stuckHash})
		NewWithT(t).Expect(w.Rejected != "").To(Equal(c.rejected), name)
	}
}

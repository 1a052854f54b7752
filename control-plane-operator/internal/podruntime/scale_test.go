package podruntime

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestScalingIsNoEdit(t *testing.T) {
	g, hcp, rec := NewWithT(t), &v1alpha1.HostedControlPlane{}, &record.Record{}
	a := &Applier{hcp: hcp, record: &kubestore.Record{Record: rec}}
	edited := func(settings *v1alpha1.PodSettings) bool {
		hcp.Generation, hcp.Spec.Components.KubeAPIServer = hcp.Generation+1, settings
		defer func() { rec.Owner.Generation = hcp.Generation }()
		return !a.noteInputs()
	}
	edited(nil)
	rec.Moves.Failures, rec.Moves.SpecGeneration = 3, hcp.Generation

	g.Expect(edited(&v1alpha1.PodSettings{Replicas: new(int32(4))})).To(BeFalse(), "the plane would skip its wave")
	g.Expect(rec.Moves.SpecGeneration).To(Equal(hcp.Generation), "the move would be tried again at once")
	g.Expect(edited(&v1alpha1.PodSettings{Replicas: new(int32(5)), PriorityClassName: "gold"})).To(BeTrue())
	g.Expect(rec.Moves.SpecGeneration).NotTo(Equal(hcp.Generation))
}

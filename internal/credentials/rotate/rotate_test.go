package rotate_test

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials/rotate"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

// scripted answers each request at once, and ends a confirmed rotation.
type scripted struct {
	authorities []v1alpha1.AuthorityStatus
	answer      v1alpha1.RequestPhase
	asked       map[string]string
	key         v1alpha1.EncryptionStatus
}

func (s *scripted) Certificates(context.Context) (v1alpha1.CertificatesStatus, error) {
	return v1alpha1.CertificatesStatus{Authorities: s.authorities}, nil
}

func (s *scripted) Encryption(context.Context) (v1alpha1.EncryptionStatus, error) { return s.key, nil }

func (s *scripted) Annotate(_ context.Context, annotations map[string]string) error {
	s.asked = annotations
	if request := annotations[v1alpha1.RotateEncryptionAnnotation]; request != "" {
		s.key.Request = &v1alpha1.RequestStatus{Request: request, Phase: s.answer, Message: "because"}
	}
	for i := range s.authorities {
		a := &s.authorities[i]
		if request := annotations[v1alpha1.RotateAnnotation(a.Name)]; request != "" {
			a.Request = &v1alpha1.RequestStatus{Request: request, Phase: s.answer, Message: "because"}
		}
		if a.Rotation != nil && a.Rotation.Confirmation == annotations[v1alpha1.ConfirmRotationAnnotation] {
			a.Rotation = nil
		}
	}
	return nil
}

func TestRun(t *testing.T) {
	g := NewWithT(t)
	p := &scripted{answer: v1alpha1.RequestSucceeded, authorities: []v1alpha1.AuthorityStatus{
		{Name: "root-ca", Rotation: &v1alpha1.RotationStatus{Phase: v1alpha1.RotationAwaitingConfirmation, Confirmation: "token"}},
		{Name: "ours"},
		{Name: "theirs", SecretName: "company"},
	}}
	run := func(selection rotate.Selection) (string, error) {
		return rotate.Run(t.Context(), p, selection, func(string) {})
	}

	g.Expect(run(rotate.Selection{Authorities: []string{"ours", "typo"}})).Error().To(MatchError(HaveSuffix("its authorities are root-ca, ours, theirs")))
	g.Expect(run(rotate.Selection{Authorities: []string{"ours", "theirs"}})).Error().To(MatchError(ContainSubstring("comes from Secret company")))
	g.Expect(p.asked).To(BeEmpty())

	g.Expect(run(rotate.Selection{All: true})).To(MatchRegexp("^root-ca: both are trusted.*\nours: now .*\ntheirs: left alone"))
	g.Expect(p.asked).To(And(HaveLen(1), HaveKey("rotate.shardplane.io/ours")))

	g.Expect(run(rotate.Selection{Confirm: true})).To(HavePrefix("root-ca: now "))
	g.Expect(run(rotate.Selection{Confirm: true})).Error().To(MatchError(HavePrefix("no rotation awaits confirmation")))

	p.answer = v1alpha1.RequestFailed
	g.Expect(run(rotate.Selection{Authorities: []string{"ours"}})).Error().To(MatchError("ours: because"))
}

func TestRunAgainAsksForNothingThatTheSameRequestHasFinished(t *testing.T) {
	g := NewWithT(t)
	p := &scripted{authorities: []v1alpha1.AuthorityStatus{
		{
			Name: "root-ca", Request: &v1alpha1.RequestStatus{Request: "1", Phase: v1alpha1.RequestRunning},
			Rotation: &v1alpha1.RotationStatus{Phase: v1alpha1.RotationAwaitingConfirmation, Confirmation: "token"},
		},
		{Name: "ours", Request: &v1alpha1.RequestStatus{Request: "1", Phase: v1alpha1.RequestSucceeded}},
	}}
	g.Expect(rotate.Run(t.Context(), p, rotate.Selection{All: true}, func(string) {})).To(ContainSubstring("ours: now "))
	g.Expect(p.asked).To(BeEmpty())
	g.Expect(rotate.Run(t.Context(), p, rotate.Selection{Authorities: []string{"ours"}}, func(string) {})).To(HavePrefix("ours: now "))
	g.Expect(p.asked).To(HaveKey("rotate.shardplane.io/ours"))
}

func TestEveryAuthorityHasAnAnnotationOfItsOwn(t *testing.T) {
	g := NewWithT(t)
	stem := "etcd-" + strings.Repeat("x", 48)
	server, peer := v1alpha1.RotateAnnotation(stem+"-server-signer"), v1alpha1.RotateAnnotation(stem+"-peer-signer")
	g.Expect(validation.IsQualifiedName(server)).To(BeEmpty())
	g.Expect(server).NotTo(Equal(peer))
}

func TestANewKeyIsAskedForOnlyOnceThereIsOne(t *testing.T) {
	g, p := NewWithT(t), &scripted{answer: v1alpha1.RequestSucceeded}
	run := func() (string, error) {
		return rotate.Run(t.Context(), p, rotate.Selection{EncryptionKey: true}, func(string) {})
	}
	g.Expect(run()).Error().To(MatchError(HavePrefix("the plane has no keys yet")))
	g.Expect(p.asked).To(BeEmpty())

	p.key.Key = "key-1"
	g.Expect(run()).To(Equal("because"))
	p.answer = v1alpha1.RequestFailed
	g.Expect(run()).Error().To(MatchError("because"))
}

func (*scripted) Arguments() runbook.Target { return "demo -n demo" }

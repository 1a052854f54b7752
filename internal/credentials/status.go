package credentials

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// longestNotice is how early an authority's end is reported. One with a short life is reported in
// its last fifth, which is after cert-manager would have renewed it.
const longestNotice = 180 * 24 * time.Hour

var phases = map[record.RotationStep]v1alpha1.RotationPhase{
	"":               v1alpha1.RotationTrustBoth,
	record.Prepare:   v1alpha1.RotationTrustBoth,
	record.TrustBoth: v1alpha1.RotationTrustBoth,
	record.Offer:     v1alpha1.RotationTrustBoth,
	record.Await:     v1alpha1.RotationAwaitingConfirmation,
	record.Reissue:   v1alpha1.RotationReissue,
	record.DropOld:   v1alpha1.RotationDropOld,
	record.Tidy:      v1alpha1.RotationDropOld,
}

// Status describes what the store holds. It tells nothing of a step that Advance has only just taken.
func (s *State) Status(annotations map[string]string, seen Observation) v1alpha1.CertificatesStatus {
	status := v1alpha1.CertificatesStatus{EarliestLeaf: s.earliest}
	for _, a := range s.authorities {
		r := a.rotation
		one := v1alpha1.AuthorityStatus{Name: a.item.Name, ID: a.current.ID(), SecretName: a.secret, ExpirationTime: metav1.NewTime(a.current.NotAfter())}
		if r.Answer.Request != "" {
			one.Request = &r.Answer
		}
		if r.Step != "" || a.outdated() {
			one.Rotation = &v1alpha1.RotationStatus{Phase: phases[r.Step], Message: s.waitsFor(a, annotations, seen), Confirmation: r.Confirmation}
		}
		status.Authorities = append(status.Authorities, one)
	}
	return status
}

// Trouble is something that calls for a person. Reason is for a condition.
type Trouble struct{ Reason, Message string }

// The reasons that callers tell apart. ReasonUnusable also goes with an UnusableError.
const (
	ReasonExpired  = "AuthorityExpired"
	ReasonLost     = "AuthorityLost"
	ReasonUnusable = "AuthorityUnusable"
)

const reasonExpiring = "AuthorityExpiring"

func (k *keyed) nearsEnd(now time.Time) bool {
	return k.NotAfter().Sub(now) < min(k.NotAfter().Sub(k.NotBefore())/5, longestNotice)
}

// Troubles lists them, the gravest first.
func (s *State) Troubles(annotations map[string]string) []Trouble {
	var expired, lost, unusable, ending, strays []Trouble
	known := []string{v1alpha1.ConfirmRotationAnnotation, v1alpha1.RotateEncryptionAnnotation}
	for _, a := range s.authorities {
		known = append(known, v1alpha1.RotateAnnotation(a.item.Name))
		end, cure := a.current.NotAfter(), "run "+s.target.Command("rotate", "--authority", a.item.Name)
		switch {
		case a.rotation.Step != "":
			cure = "its rotation must finish"
		case a.secret != "":
			cure = "renew Secret " + a.secret
		}
		switch {
		case a.current.Expired(s.now):
			expired = append(expired, Trouble{ReasonExpired, fmt.Sprintf("authority %s expired at %s; %s, and delete the pods that it has cut off", a.item.Name, end.Format(time.RFC3339), cure)})
		case a.current.nearsEnd(s.now):
			ending = append(ending, Trouble{reasonExpiring, fmt.Sprintf("authority %s expires at %s; %s", a.item.Name, end.Format(time.RFC3339), cure)})
		}
		if a.next != nil && a.next.nearsEnd(s.now) {
			ending = append(ending, Trouble{reasonExpiring, fmt.Sprintf("the successor of authority %s ends at %s; renew its Secret", a.item.Name, a.next.NotAfter().Format(time.RFC3339))})
		}
		if a.keyless {
			lost = append(lost, Trouble{ReasonLost, fmt.Sprintf("authority %s was lost, and a rotation is replacing it; its certificates cannot be renewed until that has gone far enough", a.item.Name)})
		}
		if a.unusable != nil {
			unusable = append(unusable, Trouble{ReasonUnusable, a.unusable.Error() + "; the plane keeps the authority that it has"})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if strings.HasPrefix(key, v1alpha1.RotateRequestPrefix) && !slices.Contains(known, key) {
			strays = append(strays, Trouble{"UnknownAuthority", fmt.Sprintf("the annotation %s names no authority; status.certificates lists them", key)})
		}
	}
	return slices.Concat(expired, lost, unusable, ending, strays)
}

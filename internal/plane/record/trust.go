package record

import (
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Trust is how far the rotations of the plane's authorities have come.
type Trust struct {
	// Rotations has the latest of each authority that has had one, or a request for one.
	Rotations []Rotation `json:"rotations,omitempty"`
}

// Rotation is the replacement of one authority. It holds no private key.
type Rotation struct {
	Authority string `json:"authority"`
	// Step is empty once the rotation has ended. Since is when it began.
	Step  RotationStep `json:"step,omitempty"`
	Since time.Time    `json:"since,omitzero"`
	// To identifies the new authority from TrustBoth on, and stays until the next rotation gets that far.
	To string `json:"to,omitempty"`
	// Confirmation is what a person must say to end Await.
	Confirmation string `json:"confirmation,omitempty"`
	// Lost is true while the rotation does without the old authority's key.
	Lost bool `json:"lost,omitempty"`
	// Orphans are the certificates, as PEM, of authorities that were lost. They are trusted until DropOld.
	Orphans string `json:"orphans,omitempty"`
	// CutOff is when, during TrustBoth, a certificate had to be issued that running members refuse.
	CutOff time.Time `json:"cutOff,omitzero"`
	// Answer is here so that a restored plane, which has no status, does not act on the request again.
	Answer v1alpha1.RequestStatus `json:"answer,omitzero"`
}

// RotationStep says what the plane's credentials are to be. A process that has those of one step
// works with any that has those of the step before.
type RotationStep string

// The steps, in order. Only the authority that users trust has Offer and Await.
const (
	// Prepare stores the new authority. Nothing trusts it yet.
	Prepare RotationStep = "Prepare"
	// TrustBoth adds it to every bundle.
	TrustBoth RotationStep = "TrustBoth"
	// Offer has it sign for clients, so that they can get certificates that outlast the rotation.
	Offer RotationStep = "Offer"
	// Await gives them time to do so.
	Await RotationStep = "Await"
	// Reissue has it sign everything.
	Reissue RotationStep = "Reissue"
	// DropOld puts it in the old one's place, in the store and in every bundle.
	DropOld RotationStep = "DropOld"
	// Tidy removes the second copy, and what the hosted API still publishes of the old authority.
	Tidy RotationStep = "Tidy"
)

// Rotation returns what is remembered of the named authority, which may be nothing.
func (t Trust) Rotation(authority string) Rotation {
	if i := t.index(authority); i >= 0 {
		return t.Rotations[i]
	}
	return Rotation{Authority: authority}
}

// SetRotation remembers r.
func (t *Trust) SetRotation(r Rotation) {
	if i := t.index(r.Authority); i >= 0 {
		t.Rotations[i] = r
	} else {
		t.Rotations = append(t.Rotations, r)
	}
}

// Rotating reports whether any rotation is under way.
func (t Trust) Rotating() bool {
	return slices.ContainsFunc(t.Rotations, func(r Rotation) bool { return r.Step != "" })
}

func (t Trust) index(authority string) int {
	return slices.IndexFunc(t.Rotations, func(r Rotation) bool { return r.Authority == authority })
}

package conditions

import (
	"slices"
	"strings"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/credentials/rotate"
)

// Certificates is what is known of the plane's authorities and certificates.
type Certificates struct {
	Now         time.Time
	Annotations map[string]string
	// State is nil in a pass that did not act on the spec, and Last then stands in for it.
	State       *credentials.State
	Observation credentials.Observation
	Last        v1alpha1.CertificatesStatus
}

func rotating(f Facts) *Problem {
	c := f.Certificates
	if c.State == nil {
		return nil
	}
	var busy, awaiting []v1alpha1.AuthorityStatus
	for _, a := range c.State.Status(c.Annotations, c.Observation).Authorities {
		switch {
		case a.Rotation == nil:
		case a.Rotation.Phase == v1alpha1.RotationAwaitingConfirmation:
			awaiting = append(awaiting, a)
		default:
			busy = append(busy, a)
		}
	}
	switch {
	case len(awaiting) > 0:
		return &Problem{Reason: ReasonAwaitingConfirmation, Message: rotate.Describe(slices.Concat(awaiting, busy))}
	case len(busy) > 0:
		return &Problem{Reason: ReasonRotating, Message: rotate.Describe(busy)}
	}
	return nil
}

// certificatesExpired comes before the rules for all that an expiry brings down.
func certificatesExpired(f Facts) *Problem {
	problem, c := certificatesFailing(f), f.Certificates
	if problem == nil || problem.Reason == credentials.ReasonExpired || c.State == nil && c.Now.After(c.Last.EarliestLeaf.ExpirationTime.Time) {
		return problem
	}
	return nil
}

func certificatesFailing(f Facts) *Problem {
	c := f.Certificates
	if c.State == nil {
		if leaf := c.Last.EarliestLeaf; leaf != nil && c.Now.After(leaf.RenewalTime.Time) {
			return problemf("RenewalOverdue", "%s expires at %s, and nothing is renewed while the plane is paused or its spec is refused",
				leaf.Name, leaf.ExpirationTime.UTC().Format(time.RFC3339))
		}
		return nil
	}
	troubles := c.State.Troubles(c.Annotations)
	if len(troubles) == 0 {
		return nil
	}
	var messages []string
	for _, t := range troubles {
		messages = append(messages, t.Message)
	}
	return &Problem{Reason: troubles[0].Reason, Message: strings.Join(messages, ". ")}
}

func certificatesStatus(hcp *v1alpha1.HostedControlPlane, f Facts) v1alpha1.CertificatesStatus {
	if c := f.Certificates; c.State != nil {
		return c.State.Status(c.Annotations, c.Observation)
	}
	return hcp.Status.Certificates
}

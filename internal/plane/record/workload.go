package record

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Workload is what the operator remembers of a StatefulSet's or Deployment's pod template.
type Workload struct {
	Name string `json:"name"`
	// TemplateHash identifies the wanted template, leaving out ToolsImage.
	TemplateHash string `json:"templateHash"`
	// Pending identifies the one that the operator has in its place, which waits for the plane's turn.
	Pending string `json:"pending,omitempty"`
	// ToolsImage runs the init container and the sidecar for as long as the template stays.
	ToolsImage string `json:"toolsImage"`
	// Mirror is the one that the operator had when the template was taken.
	Mirror string `json:"mirror,omitempty"`
	// Zoned demands that members be spread over zones, which rules out every node that has none.
	Zoned bool `json:"zoned,omitempty"`
	// LastGoodHash identifies the newest template on which every member was healthy.
	LastGoodHash string `json:"lastGoodHash,omitempty"`

	// Instead identifies an earlier template that runs in place of the wanted one, until that changes.
	Instead string `json:"instead,omitempty"`
	// Rejected says why, unless a person asked for it.
	Rejected string `json:"rejected,omitempty"`

	// Restart is the latest request to restart, and Undo the answer to the latest request to go back.
	// They are here so that a restored plane, which has no status, does not act on them again.
	Restart string                 `json:"restart,omitempty"`
	Undo    v1alpha1.RequestStatus `json:"undo,omitzero"`
}

// RunningHash identifies the template that new pods get.
func (w Workload) RunningHash() string {
	if w.Instead != "" {
		return w.Instead
	}
	return w.TemplateHash
}

// Stamp changes with RunningHash, and with each request to restart.
func (w Workload) Stamp() string { return w.RunningHash() + "/" + w.Restart }

// Workload returns what is remembered of the named workload, which may be nothing.
func (r *Record) Workload(name string) Workload {
	for _, w := range r.Workloads {
		if w.Name == name {
			return w
		}
	}
	return Workload{Name: name}
}

// SetWorkload remembers w.
func (r *Record) SetWorkload(w Workload) {
	if i := slices.IndexFunc(r.Workloads, func(have Workload) bool { return have.Name == w.Name }); i >= 0 {
		r.Workloads[i] = w
		return
	}
	r.Workloads = append(r.Workloads, w)
}

// TemplateInputs is a digest of all that the record gives to pod templates. A template
// that changes while it and the spec stay was changed by the operator's release or flags. Every release must
// compute the same value, or its changes would reach the whole fleet at once.
func (r *Record) TemplateInputs() string {
	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, r.Owner.UID, r.Version, r.Upgrade.From, r.Upgrade.To, r.Upgrade.Phase, r.EtcdVersion, r.Stage().digestText(), r.Keyring,
		r.Restores.Layout, r.Addresses.Exposed, r.Addresses.API, r.Addresses.Tunnel, r.Addresses.Relay)
	for _, s := range r.Generations() {
		_, _ = fmt.Fprintln(sum, s.Shape().digestText())
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

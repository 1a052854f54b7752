// Package status holds what `shardplane status` says about a plane, wherever the plane runs.
//
// A runtime gathers one Plane, and this package writes it as text or JSON. It does no other I/O.
package status

import (
	"encoding/json"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/support/shard"
)

// Plane is one observation of a plane.
type Plane struct {
	Name       string             `json:"name"`
	Namespace  string             `json:"namespace"`
	Version    string             `json:"version,omitempty"`
	Endpoint   string             `json:"endpoint,omitempty"`
	Conditions []metav1.Condition `json:"conditions"`
	Shards     []Shard            `json:"shards"`
	// Move is the move of kinds that is wanted, under way, or ended last.
	Move    *v1alpha1.MoveStatus   `json:"move,omitempty"`
	Backups v1alpha1.BackupsStatus `json:"backups,omitzero"`
	// Restore is the one that is under way or ended last.
	Restore v1alpha1.RestoreStatus `json:"restore,omitzero"`
	// Certificates is empty until the plane has keys.
	Certificates v1alpha1.CertificatesStatus `json:"certificates,omitzero"`
	Encryption   v1alpha1.EncryptionStatus   `json:"encryption,omitzero"`
	// Upgrade is set while one is under way.
	Upgrade v1alpha1.UpgradeStatus `json:"upgrade,omitzero"`
	// Processes are those that run for a local plane. It is nil only for a plane in a cluster.
	Processes []Process `json:"processes,omitzero"`
}

// Shard is one observation of a shard.
type Shard struct {
	Name string `json:"name"`
	// Kinds is empty for the default shard.
	Kinds []string `json:"resources,omitempty"`
	// Unmatched are those of the Kinds that route nothing.
	Unmatched []v1alpha1.UnmatchedResource `json:"unmatched,omitempty"`
	// Available says that the shard has a quorum.
	Available bool `json:"available"`
	// Problem says why a member is unhealthy, or why the shard refuses writes.
	Problem string `json:"problem,omitempty"`
	// Endpoints are set for an unmanaged shard, which lists no members.
	Endpoints  []string             `json:"endpoints,omitempty"`
	Storage    v1alpha1.StorageType `json:"storage,omitempty"`
	QuotaBytes int64                `json:"quota,omitempty"`
	Members    []Member             `json:"members"`
	// Healing is set while it has a fault, or is nearly full.
	Healing *v1alpha1.HealingStatus `json:"healing,omitempty"`
	// Rollout says how far a managed shard is from its spec.
	Rollout *v1alpha1.RolloutStatus `json:"rollout,omitempty"`
}

// Member is one observation of a member. Sizes are in bytes, and zero when it did not answer.
type Member struct {
	Name        string `json:"name"`
	Healthy     bool   `json:"healthy"`
	Leader      bool   `json:"leader"`
	DBSize      int64  `json:"dbSize"`
	DBSizeInUse int64  `json:"dbSizeInUse"`
	// Problem completes a sentence about a member that is not healthy.
	Problem string `json:"problem,omitempty"`

	// Only a local member has these, and a PID only while it runs.
	PID     int    `json:"pid,omitempty"`
	DataDir string `json:"dataDir,omitempty"`
}

// Process is a running process of a local plane.
type Process struct {
	Name string `json:"name"`
	PID  int    `json:"pid"`
}

// ShardOf describes a shard by what its members said. An unmanaged shard has a nil state, and the
// caller sets its Available and Problem.
func ShardOf(s shard.Shard, state etcdcluster.State) Shard {
	out := Shard{
		Name:       s.Name,
		Kinds:      s.Kinds(),
		Endpoints:  s.Endpoints,
		Storage:    s.Storage.Type,
		QuotaBytes: s.QuotaBytes,
		Members:    make([]Member, len(state)),
	}
	for i, m := range state {
		out.Members[i] = Member{
			Name: m.Name, Healthy: m.Healthy, Leader: m.Leader,
			DBSize: m.DBSize, DBSizeInUse: m.DBSizeInUse, Problem: m.Problem,
		}
	}
	if len(state) > 0 {
		out.Available, out.Problem = state.Available(), state.Problems()
	}
	if out.Problem == "" && state.NoSpace() {
		out.Problem = "it reached its quota and refuses writes"
	}
	return out
}

// WriteJSON writes the form for programs, in which the lists are never null.
func (p Plane) WriteJSON(w io.Writer) error {
	p.Conditions = append([]metav1.Condition{}, p.Conditions...)
	p.Shards = append([]Shard{}, p.Shards...)
	return WriteJSON(w, p)
}

// WriteJSON writes a value as every command does.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

package layout

import (
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Request asks the supervisor to read the spec again and to retry at once whatever has failed.
type Request struct {
	ID      string  `json:"id"`
	Release Release `json:"release"`
	// Restore is one whose seeds are ready, and Keys are those that its Secrets are stored with.
	Restore *record.Restore `json:"restore,omitempty"`
	Keys    credentials.Set `json:"keys,omitempty"`
}

// Release is the Kubernetes that a plane is to run.
type Release struct {
	Version string `json:"version"`
	// Programs are the paths, by name.
	Programs map[string]string `json:"programs"`
}

// FindRelease fetches what is missing of a version's Programs.
func FindRelease(ctx context.Context, version string, progress io.Writer) (Release, error) {
	programs, err := kubebin.Find(ctx, version, progress, Programs...)
	return Release{Version: version, Programs: programs}, err
}

// Report is the supervisor's answer, which it keeps up to date.
type Report struct {
	// Request is the ID of the last request that it has acted on.
	Request string `json:"request"`
	// Error says why it cannot run the spec at all.
	Error string `json:"error,omitempty"`
	// Processes are in the order in which they start. Members that are leaving are not among them.
	Processes []ProcessReport `json:"processes,omitempty"`
	Shards    []ShardReport   `json:"shards,omitempty"`
	// Move is the one that is wanted, under way, or ended last.
	Move       *v1alpha1.MoveStatus      `json:"move,omitempty"`
	Restore    v1alpha1.RestoreStatus    `json:"restore,omitzero"`
	Upgrade    v1alpha1.UpgradeStatus    `json:"upgrade,omitzero"`
	Encryption v1alpha1.EncryptionStatus `json:"encryption,omitzero"`
	// Configuring is true until the objects for workers are applied, or that has failed for AddOnProblem.
	Configuring  bool   `json:"configuring,omitempty"`
	AddOnProblem string `json:"addOnProblem,omitempty"`
	// Quiesced is true when no apiserver is to run, so that none of those four goes on.
	Quiesced bool `json:"quiesced,omitempty"`
	// Annotations are those that the rest takes into account.
	Annotations  Annotations                 `json:"annotations,omitempty"`
	Certificates v1alpha1.CertificatesStatus `json:"certificates,omitzero"`
	// Troubles say what a person must do about the authorities, the gravest first, and TroubleReason names that one.
	Troubles      []string `json:"troubles,omitempty"`
	TroubleReason string   `json:"troubleReason,omitempty"`
}

// ShardReport says how far a managed shard is from its spec.
type ShardReport struct {
	Name string `json:"name"`
	// Change names what is being done to its members, volumes or quota, as a step to show to people.
	Change string `json:"change,omitempty"`
	// Waiting says what the change, or the restart of its members, waits for.
	Waiting string `json:"waiting,omitempty"`
	// Refusal says why it does not go on until a person acts.
	Refusal string `json:"refusal,omitempty"`
	// Healing is its fault, or the cure under way.
	Healing heal.Finding `json:"healing,omitzero"`
	// Held names the members that its update strategy keeps as they are.
	Held []string `json:"held,omitempty"`
	// StorageHeld is true when that keeps its only member from another type of storage.
	StorageHeld bool `json:"storageHeld,omitempty"`
}

// ProcessReport is what the supervisor knows of one process.
type ProcessReport struct {
	Name string `json:"name"`
	// Shard is set for a member of one.
	Shard string `json:"shard,omitempty"`
	// Ready is true once the process that now runs has been seen to serve.
	Ready bool `json:"ready"`
	// Outdated is true while it runs with the configuration of an earlier spec, and is to be restarted.
	Outdated bool `json:"outdated,omitempty"`
	// Restarting is true from when it is stopped for that reason until its successor is ready.
	Restarting bool `json:"restarting,omitempty"`
	// Waiting says what keeps it from being ready or from being restarted.
	Waiting string `json:"waiting,omitempty"`
	// Failure is the cause of a fault that waiting is unlikely to cure.
	Failure string `json:"failure,omitempty"`
}

// Request reads the latest request.
func (d Dir) Request() (r Request, err error) {
	err = readJSON(d.path(runDir, "request.json"), &r)
	return r, err
}

// SaveRequest replaces the request.
func (d Dir) SaveRequest(r Request) error { return replaceJSON(d.path(runDir, "request.json"), r) }

// Report reads the latest report, which may be that of a supervisor that has ended, or empty.
func (d Dir) Report() (r Report) {
	_ = readJSON(d.path(runDir, "report.json"), &r)
	return r
}

// SaveReport replaces the report.
func (d Dir) SaveReport(r Report) error { return replaceJSON(d.path(runDir, "report.json"), r) }

func replaceJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return replace(path, data)
}

// replace is for a file with one writer that need not survive a power cut, and so waits for no disk.
func replace(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

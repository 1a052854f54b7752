// Package record holds the truth about a plane: what was built, as against what the spec asks for.
//
// A record is made once, before anything else, and is kept or deleted together with the plane's
// volumes and keys. Members read it to learn whether they may found a cluster.
package record

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// ErrStale means that a step was picked for a state that has changed since. The next observation picks another.
var ErrStale = errors.New("the plane has changed since it was observed")

// format is the version of the stored form. Added fields keep it, because running pods read the
// record with the release that they were started from.
const format = 1

// Where the operator keeps the record in a plane's namespace.
const (
	ConfigMapName = "shardplane-record"
	ConfigMapKey  = "record.json"
)

// What a new plane gets where its spec is silent.
const (
	DefaultVersion     = "v1.34.3"
	defaultEtcdVersion = "v3.6.17"
	defaultKeyPrefix   = "/registry"
	defaultIssuer      = "https://kubernetes.default.svc"
	defaultServiceCIDR = "10.96.0.0/16"
)

// HyperShiftKeyPrefix is the default for HyperShift's manifests.
const HyperShiftKeyPrefix = "kubernetes.io"

// Record is what must not drift over a plane's life.
type Record struct {
	Format int `json:"format"`
	// ID names the data, whichever resource owns it.
	ID    string `json:"id"`
	Owner Owner  `json:"owner"`
	// Home is the UID of the ConfigMap that the record was written to. In any other, it has come
	// back from a backup.
	Home string `json:"home,omitempty"`
	// KeysIssued is set once the authorities exist. After that a missing one is a loss, not a start.
	KeysIssued bool `json:"keysIssued"`
	// Completed is set once every component has been ready under the present owner.
	Completed bool `json:"completed,omitempty"`

	// Version is the highest that an apiserver has run, and so the lowest that may.
	Version string                 `json:"version"`
	Upgrade v1alpha1.UpgradeStatus `json:"upgrade,omitzero"`
	// EtcdVersion is the lowest that may run. It follows the spec's once a member has run that.
	EtcdVersion  string   `json:"etcdVersion,omitempty"`
	KeyPrefix    string   `json:"keyPrefix"`
	Issuer       string   `json:"issuer"`
	ServiceCIDRs []string `json:"serviceCIDRs"`

	// Layout numbers the assignment of kinds to shards.
	Layout int     `json:"layout"`
	Shards []Shard `json:"shards"`
	// Servers is the ServerSet, or zero if that is the Layout.
	Servers int `json:"servers,omitempty"`

	// Move is set while the plane is on its way to another layout.
	Move *Move `json:"move,omitempty"`
	// Moves is what is remembered of those that have ended.
	Moves Moves `json:"moves,omitzero"`

	// Restore is set until the data of a backup or a snapshot serves.
	Restore  *Restore `json:"restore,omitempty"`
	Restores Restores `json:"restores,omitzero"`
	Backups  Backups  `json:"backups,omitzero"`

	Workloads []Workload `json:"workloads,omitempty"`
	// BuiltFrom is what TemplateInputs was when the Workloads were built, and BuiltSpec a digest of the spec then.
	BuiltFrom string `json:"builtFrom,omitempty"`
	BuiltSpec string `json:"builtSpec,omitempty"`
	// TurnBegan is set while the plane has its turn in a rollout of the fleet.
	TurnBegan time.Time `json:"turnBegan,omitzero"`

	Trust Trust `json:"trust,omitzero"`
	// Keyring is the serial number of the keys for Secrets that apiservers are to have, or zero until there are any.
	Keyring int `json:"keyring,omitempty"`

	Addresses Addresses `json:"addresses,omitzero"`
	// Hibernated is set while no member is to run.
	Hibernated bool `json:"asleep,omitempty"`
}

// Addresses are where the plane's entrances were last known to be, each as HOST:PORT.
type Addresses struct {
	// Exposed is false if the spec had no exposure, so that they are for the management cluster only.
	Exposed bool   `json:"exposed,omitempty"`
	API     string `json:"api,omitempty"`
	Tunnel  string `json:"tunnel,omitempty"`
	Relay   string `json:"relay,omitempty"`
}

// Owner is the HostedControlPlane that the data belongs to.
type Owner struct {
	Name string `json:"name"`
	UID  string `json:"uid,omitempty"`
	// Generation is that of the spec from which the Workloads were built.
	Generation int64 `json:"generation,omitempty"`
}

// Shard is the layout and the history of one shard.
type Shard struct {
	Name       string   `json:"name"`
	Generation int      `json:"generation"`
	Kinds      []string `json:"kinds,omitempty"`
	Endpoints  []string `json:"endpoints,omitempty"`
	// Entry is the last that a spec had for these kinds. The shard runs by it once the spec has moved on.
	Entry *v1alpha1.ManagedEtcdShard `json:"entry,omitempty"`

	// Package resize moves these towards the spec. Replicas counts the members that are to run now.
	Replicas   int32   `json:"replicas,omitempty"`
	Storage    Storage `json:"storage,omitzero"`
	QuotaBytes int64   `json:"quotaBytes,omitempty"`
	// ShrinkingSince is set while all members but the first are leaving.
	ShrinkingSince time.Time `json:"shrinkingSince,omitzero"`

	Phase       Phase       `json:"phase"`
	Incarnation Incarnation `json:"incarnation,omitzero"`

	// Package heal keeps its progress in these.
	Replacing Replacement `json:"replacing,omitzero"`
	Rebuild   Rebuild     `json:"rebuild,omitzero"`
	// Ordered is the latest history that a founder was told to begin. It may have served, though its order came to nothing.
	Ordered Incarnation `json:"ordered,omitzero"`
	// Controllers is set from just before a rebuild until the apiservers have its result.
	Controllers Controllers `json:"controllers,omitempty"`
	// Rebuilt is true once the shard has been, so that members of former incarnations may exist.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// Recover answers the latest request, so that a restored plane does not act on it again.
	Recover v1alpha1.RequestStatus `json:"recover,omitzero"`
}

// Storage is the volume of each member.
type Storage struct {
	Type  v1alpha1.StorageType `json:"type"`
	Bytes int64                `json:"bytes"`
	Class *string              `json:"class,omitempty"`
	// Reserved is false for a shard in memory whose size no spec has asked for, and which no node may have room for.
	Reserved bool `json:"reserved,omitempty"`
}

// StorageOf returns the stored form of a shard's storage.
func StorageOf(s shard.Shard) Storage {
	return Storage{Type: s.Storage.Type, Bytes: s.Storage.Size.Value(), Class: s.Storage.ClassName, Reserved: s.Storage.Reserved}
}

// Phase says whether a shard may hold data.
type Phase string

const (
	// Founding lets an empty member found the cluster. No apiserver uses the shard yet.
	Founding Phase = "Founding"
	// Formed lets apiservers use the shard. An empty member must now join.
	Formed Phase = "Formed"
	// Halted lets no member start, so that their data can be compared.
	Halted Phase = "Halted"
	// Rebuilding lets one member start a new incarnation. The others join once it has Formed.
	Rebuilding Phase = "Rebuilding"
)

// New returns the record of a plane that does not exist yet.
func New(owner Owner, spec *v1alpha1.HostedControlPlaneSpec, now time.Time) *Record {
	r := fromSpec(spec)
	r.Format, r.ID, r.Owner, r.Layout = format, rand.Text(), owner, 1
	r.Version = cmp.Or(r.Version, DefaultVersion)
	for i := range r.Shards {
		s := &r.Shards[i]
		s.Generation, s.Phase = 1, Formed
		if len(s.Endpoints) == 0 {
			s.Phase, s.Incarnation = Founding, newIncarnation(0, now)
			r.EtcdVersion = cmp.Or(r.EtcdVersion, defaultEtcdVersion)
		}
	}
	if source, ok := SourceOf(spec); ok {
		r.Restore = NewRestore(source, now)
	}
	r.Remember(spec)
	return r
}

// fromSpec is the part of a record that follows from a spec. Versions that it leaves open stay empty.
func fromSpec(spec *v1alpha1.HostedControlPlaneSpec) *Record {
	r := &Record{
		Version:   spec.Version,
		KeyPrefix: cmp.Or(spec.Etcd.KeyPrefix, defaultKeyPrefix),
		Issuer:    cmp.Or(spec.IssuerURL, defaultIssuer),
	}
	if spec.Etcd.Managed != nil {
		r.EtcdVersion = spec.Etcd.Managed.Version
	}
	for _, n := range spec.Networking.ServiceNetwork {
		r.ServiceCIDRs = append(r.ServiceCIDRs, n.CIDR)
	}
	if len(r.ServiceCIDRs) == 0 {
		r.ServiceCIDRs = []string{defaultServiceCIDR}
	}
	for _, s := range shard.FromSpec(spec) {
		r.Shards = append(r.Shards, Shard{
			Name:       s.Name,
			Kinds:      s.Kinds(),
			Endpoints:  s.Endpoints,
			Replicas:   s.Replicas,
			Storage:    StorageOf(s),
			QuotaBytes: s.QuotaBytes,
		})
	}
	return r
}

// ServerSet numbers the apiservers, and is in their names. It is the layout that they were first started for.
func (r *Record) ServerSet() int { return cmp.Or(r.Servers, r.Layout) }

// Shard returns the named shard of the layout, for reading or changing, or nil.
func (r *Record) Shard(name string) *Shard {
	if i := slices.IndexFunc(r.Shards, func(s Shard) bool { return s.Name == name }); i >= 0 {
		return &r.Shards[i]
	}
	return nil
}

// Encode returns the stored form.
func (r *Record) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(r, "", "  ")
	return append(data, '\n'), err
}

// Decode reads the stored form.
func Decode(data []byte) (*Record, error) {
	var r Record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("the plane's record is damaged (%w); restore it from a backup", err)
	}
	if r.Format > format {
		return nil, fmt.Errorf("the plane's record has format %d and this release reads up to %d; use a newer release", r.Format, format)
	}
	if r.Format < 1 || r.ID == "" || r.Shard(shard.Default) == nil {
		return nil, fmt.Errorf("the plane's record lacks its format, id or %s shard; restore it from a backup", shard.Default)
	}
	return &r, nil
}

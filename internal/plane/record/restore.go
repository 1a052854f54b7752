package record

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/location"
)

// restoreLeap parts a new plane's revisions from a backup's. It allows for a thousand incarnations
// that the backup's own plane may have had since, and that no record is left to tell of.
const restoreLeap = 1000 * revisionMargin

// Restore is the way from a backup or a snapshot to shards that hold its data.
//
// A new plane's shards are founded from it. In place, it becomes a Move once it has an Origin.
type Restore struct {
	// ID tells one attempt from another.
	ID     string           `json:"id"`
	Source v1alpha1.Restore `json:"source"`
	Since  time.Time        `json:"since"`
	// Request and Into are set for a restore in place. Into has the shards that the spec wanted then.
	Request string  `json:"request,omitempty"`
	Into    []Shard `json:"into,omitempty"`
	// Origin is set once all of the source has been read, checked and split.
	Origin *Origin `json:"origin,omitempty"`
	// Withdrawn says why a restore in place is no longer wanted.
	Withdrawn string `json:"withdrawn,omitempty"`
}

// Origin is what a source turned out to be. A snapshot leaves empty what it does not tell.
type Origin struct {
	// Digest identifies the source's contents, so that all founders get the same.
	Digest string `json:"digest"`
	// Summary says what was restored, and what was not.
	Summary      string   `json:"summary"`
	Version      string   `json:"version,omitempty"`
	KeyPrefix    string   `json:"keyPrefix"`
	Issuer       string   `json:"issuer,omitempty"`
	ServiceCIDRs []string `json:"serviceCIDRs,omitempty"`
	// Revision bounds those that the source's clients can hold.
	Revision int64 `json:"revision"`
	// Rotations are those of the authorities that come with it.
	Rotations []Rotation `json:"rotations,omitempty"`
	// Pin is set for a restore to a time.
	Pin *Pin `json:"pin,omitempty"`
	// InMemory are the kinds that a backup's plane kept in memory.
	InMemory []string `json:"inMemory,omitempty"`
}

// Restores is what outlasts a restore.
type Restores struct {
	// First is the source that the plane was created from, as status shows it.
	First string `json:"first,omitempty"`
	// Ended counts restores and requests for one, however they ended.
	Ended int `json:"ended,omitempty"`
	// Layout is the one that the latest restore in place led to.
	Layout int                    `json:"layout,omitempty"`
	Last   v1alpha1.RestoreStatus `json:"last,omitzero"`
}

// InPlace reports whether there is a restore, and it replaces the data of a plane that has some.
func (r *Restore) InPlace() bool { return r != nil && r.Request != "" }

// AwaitingRestore reports whether the plane is new, and nothing may be made for it until its source has been read.
func (r *Record) AwaitingRestore() bool {
	return r.Restore != nil && !r.Restore.InPlace() && r.Restore.Origin == nil
}

// SourceOf returns what a spec has a new plane start from, if anything.
func SourceOf(spec *v1alpha1.HostedControlPlaneSpec) (source v1alpha1.Restore, ok bool) {
	source = ptr.Deref(spec.Restore, source)
	if m := spec.Etcd.Managed; m != nil && len(m.Storage.RestoreSnapshotURL) > 0 {
		source.From = cmp.Or(source.From, m.Storage.RestoreSnapshotURL[0])
	}
	source.SecretName = cmp.Or(source.SecretName, spec.Backups.SecretName)
	return source, source.From != ""
}

// NewRestore returns that of a new plane.
func NewRestore(source v1alpha1.Restore, now time.Time) *Restore {
	return &Restore{ID: rand.Text(), Source: source, Since: now.UTC().Truncate(time.Second)}
}

// NewRestoreInPlace returns one that leads to the spec's shards.
func NewRestoreInPlace(request string, source v1alpha1.Restore, spec *v1alpha1.HostedControlPlaneSpec, now time.Time) *Restore {
	desiredShards := fromSpec(spec)
	desiredShards.Remember(spec)
	r := NewRestore(source, now)
	r.Request, r.Into = request, desiredShards.Shards
	return r
}

// Confirmation names the plane's data as it is now. It is another after each request that has ended,
// each move that has begun, and each return of the record from a backup tool or an export.
func (r *Record) Confirmation() string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendln(nil, r.ID, r.Owner.UID, r.Home, r.Moves.Layout, r.Restores.Ended)))
}

// Destination returns the shards that the record's restore fills.
func (r *Record) Destination() []Shard {
	if r.Restore.InPlace() {
		return r.Restore.Into
	}
	return r.Shards
}

// Misfits lists why data of that origin cannot be this plane's.
func (r *Record) Misfits(o *Origin, spec *v1alpha1.HostedControlPlaneSpec) (errs field.ErrorList) {
	have, path := r, field.NewPath("spec")
	if r.AwaitingRestore() {
		have, errs = r.inheriting(o, spec), Unacknowledged(spec, o.InMemory)
	}
	same := func(path *field.Path, ours, theirs string) {
		if theirs != "" && ours != theirs {
			errs = append(errs, field.Forbidden(path, fmt.Sprintf("the data has %s, not %s; restore it into a new plane that says so, or leaves this out", theirs, ours)))
		}
	}
	// The next minor version reads the data, as it would after an upgrade.
	if kubeUpgrade(minorOf(o.Version)+".0", minorOf(have.Version)+".0") != "" {
		same(path.Child("version"), minorOf(have.Version), minorOf(o.Version))
	}
	if !accepts(spec, o.Issuer) {
		same(path.Child("issuerURL"), have.Issuer, o.Issuer)
	}
	same(path.Child("networking", "serviceNetwork"), strings.Join(have.ServiceCIDRs, ","), strings.Join(o.ServiceCIDRs, ","))
	same(path.Child("etcd", "keyPrefix"), strings.Trim(have.KeyPrefix, "/"), strings.Trim(o.KeyPrefix, "/"))
	return errs
}

func minorOf(release string) string {
	if v, err := version.ParseSemantic(release); err == nil {
		return fmt.Sprintf("v%d.%d", v.Major(), v.Minor())
	}
	return release
}

// inheriting returns a new plane's record with the origin's facts wherever the spec is silent.
func (r *Record) inheriting(o *Origin, spec *v1alpha1.HostedControlPlaneSpec) *Record {
	next, said := r.Copy(), fromSpec(spec)
	said.fillDefaultsFrom(&Record{KeyPrefix: o.KeyPrefix, Issuer: o.Issuer, ServiceCIDRs: o.ServiceCIDRs})
	next.Version, next.KeyPrefix, next.Issuer, next.ServiceCIDRs = cmp.Or(said.Version, o.Version, r.Version), said.KeyPrefix, said.Issuer, said.ServiceCIDRs
	return next
}

// fillDefaultsFrom takes a default for silence. The CRD fills those in, so the two cannot be told apart.
func (r *Record) fillDefaultsFrom(data *Record) {
	if r.KeyPrefix == defaultKeyPrefix || r.KeyPrefix == HyperShiftKeyPrefix {
		r.KeyPrefix = cmp.Or(data.KeyPrefix, r.KeyPrefix)
	}
	if r.Issuer == defaultIssuer {
		r.Issuer = cmp.Or(data.Issuer, r.Issuer)
	}
	if slices.Equal(r.ServiceCIDRs, []string{defaultServiceCIDR}) && len(data.ServiceCIDRs) > 0 {
		r.ServiceCIDRs = data.ServiceCIDRs
	}
}

// TakeOrigin has the founders of the record's restore begin. The origin must have no Misfits.
func (r *Record) TakeOrigin(o *Origin, spec *v1alpha1.HostedControlPlaneSpec, now time.Time) {
	known := max(o.Revision, r.Restore.Source.AboveRevision)
	if r.Restore.InPlace() {
		r.Restore.Origin = o
		r.beginMove(r.Restore.Into, func(string) bool { return true }, now)
		r.Move.Restore = true
		for i, s := range r.Move.Standby {
			// A shard in memory may have founded itself again, which the record need not have heard of.
			r.Move.Standby[i].Incarnation = s.Incarnation.Above(max(known, s.Incarnation.StartRevision))
		}
		return
	}
	*r = *r.inheriting(o, spec)
	r.Restore.Origin, r.Trust.Rotations = o, o.Rotations
	r.Restores.First = location.Redact(r.Restore.Source.From)
	for i := range r.Shards {
		r.Shards[i].Incarnation = newIncarnation(known+restoreLeap, now)
	}
}

// EndRestore answers for the record's restore.
func (r *Record) EndRestore(phase v1alpha1.RequestPhase, message string) {
	r.Restores.Last = v1alpha1.RestoreStatus{Request: r.Restore.Request, From: location.Redact(r.Restore.Source.From), Phase: phase, Message: message}
	r.Restore, r.Restores.Ended = nil, r.Restores.Ended+1
}

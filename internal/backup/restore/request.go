package restore

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// ParseRequest reads the value of the annotation.
func ParseRequest(text string) (r v1alpha1.RestoreRequest, _ error) {
	if err := yaml.UnmarshalStrict([]byte(text), &r); err != nil {
		return r, fmt.Errorf(`the annotation %s is not a request such as {"from": URL, "confirm": TEXT}: %w`, v1alpha1.RestoreRequestAnnotation, err)
	}
	if _, err := location.Parse(r.From); err != nil {
		return r, fmt.Errorf("from: %w", err)
	}
	if _, err := record.ParseRestoreTime(r.At); err != nil && r.At != "" {
		return r, fmt.Errorf("at: %w", err)
	}
	for _, name := range []string{r.SecretName, r.IdentitySecretName} {
		if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return r, fmt.Errorf("%q is no Secret's name", name)
		}
	}
	if r.AboveRevision > archive.MaxRevision {
		return r, fmt.Errorf("aboveRevision: %d leaves no room to go on", r.AboveRevision)
	}
	return r, nil
}

// RequestID is a request as the record and the status repeat it. They never show its URL's query.
func RequestID(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

// Obstacle says why a plane cannot be restored in place now, if it cannot.
func Obstacle(p *plane.Plane) error {
	switch rec := p.Record; {
	case !p.Managed():
		return errors.New("the plane's etcd is unmanaged; whoever runs it restores it")
	case rec.Restore != nil:
		return errors.New("another restore is under way; ask again once it has ended")
	case rec.Move != nil:
		return errors.New("kinds are being moved; ask again once that has ended, or has been taken back")
	case p.Spec.Hibernated || rec.Hibernated:
		return errors.New("the plane is hibernated, and restored data must be seen to serve; remove spec.hibernated and ask again")
	case p.Spec.Quiesced:
		return errors.New("the plane is quiesced, and restored data must be seen to serve; remove spec.quiesced and ask again")
	}
	return nil
}

// readLimit is how long a source may take to be read. A request must not lie in wait for longer.
const readLimit = time.Hour

// Consider has the record follow the annotation: it begins a restore in place, refuses one, or withdraws
// one. It is pure. objection says why the runtime cannot restore from a location, if it cannot.
func Consider(p *plane.Plane, annotation string, objection func(location.Location) error, now time.Time) {
	rec := p.Record
	switch r := rec.Restore; {
	case r.InPlace() && r.Request != RequestID(annotation):
		Withdraw(rec, "its request was removed or replaced")
	case r.InPlace() && r.Origin == nil && now.Sub(r.Since) > readLimit:
		Withdraw(rec, fmt.Sprintf("its source was not read within %s", readLimit))
	case asks(rec, annotation):
		request, err := ParseRequest(annotation)
		if from, unparsed := location.Parse(request.From); err == nil && unparsed == nil {
			err = cmp.Or(Obstacle(p), objection(from))
		}
		if err == nil && request.Confirm != rec.Confirmation() {
			err = errors.New("confirm is not status.restore.confirmation, so the request may be meant for other data; ask again with that")
		}
		request.SecretName = cmp.Or(request.SecretName, p.Spec.Backups.SecretName)
		if rec.Restore = record.NewRestoreInPlace(RequestID(annotation), request.Restore, p.DesiredSpec, now); err != nil {
			rec.EndRestore(v1alpha1.RequestFailed, err.Error())
		}
	}
}

func asks(rec *record.Record, annotation string) bool {
	return annotation != "" && rec.Restore == nil && RequestID(annotation) != rec.Restores.Last.Request
}

// Decline is Consider for a plane that is not acted on. A request that stood until it was would discard
// writes that its author never knew of.
func Decline(rec *record.Record, annotation, why string) {
	if asks(rec, annotation) {
		rec.Restore = &record.Restore{Request: RequestID(annotation)}
		rec.EndRestore(v1alpha1.RequestFailed, why+"; ask again once it is acted on")
	} else if rec.Restore.InPlace() {
		Withdraw(rec, why)
	}
}

// Withdraw calls the record's restore in place off, unless its data serves already.
func Withdraw(rec *record.Record, why string) {
	switch {
	case rec.Move == nil:
		rec.EndRestore(v1alpha1.RequestFailed, why+"; the plane is as it was")
	case rec.Move.Undecided():
		rec.Restore.Withdrawn = cmp.Or(rec.Restore.Withdrawn, why)
	}
}

// Conclude ends the restore of a new plane once every shard has formed with its data.
func Conclude(rec *record.Record) {
	if r := rec.Restore; r != nil && !r.InPlace() && r.Origin != nil && !slices.ContainsFunc(rec.Shards, func(s record.Shard) bool { return s.Phase == record.Founding }) {
		rec.EndRestore(v1alpha1.RequestSucceeded, "the plane was created from "+r.Origin.Summary)
	}
}

var doing = map[v1alpha1.MovePhase]string{
	v1alpha1.MovePreparing: "new etcd members are starting with the restored data, while the old ones serve",
	v1alpha1.MoveSwitching: "new apiservers are starting on the restored data, while the old ones serve",
	v1alpha1.MoveFinishing: "the restored data serves, and the old apiservers are ending",
	v1alpha1.MoveGivingUp:  "it is being given up",
	v1alpha1.MoveRetiring:  "what is no longer used is being deleted",
}

// Status describes the record's restore, or its last. detail is what a runtime knows to be in the way.
func Status(rec *record.Record, detail string) v1alpha1.RestoreStatus {
	status := rec.Restores.Last
	if r := rec.Restore; r != nil {
		status = v1alpha1.RestoreStatus{Request: r.Request, From: location.Redact(r.Source.From), Phase: v1alpha1.RequestRunning}
		switch {
		case r.Origin == nil:
			status.Message = "its source is being read and checked"
		case rec.Move == nil:
			status.Message = "etcd members are starting with the restored data"
		default:
			status.Message = doing[rec.Move.Phase]
		}
		status.Message = strings.TrimSuffix(status.Message+"; "+detail, "; ")
	} else if rec.Shards[0].Built().Managed() {
		status.Confirmation = rec.Confirmation()
	}
	return status
}

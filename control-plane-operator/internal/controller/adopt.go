package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// restorePatience is how long after a restored record its keys and claims are waited for. After
// that, those that are missing count as lost.
const restorePatience = 15 * time.Minute

// putBack makes a deleted record again from its copy, if that is this very plane's.
func (p *pass) putBack(ctx context.Context) (*kubestore.Record, error) {
	rec, err := p.store.LoadRecordCopy(ctx)
	if err != nil || !p.owns(rec) {
		return nil, err
	}
	if err := p.store.SaveRecord(ctx, rec); err != nil {
		return nil, err
	}
	p.runtime.Event(corev1.EventTypeWarning, "RecordPutBack", fmt.Sprintf("ConfigMap %s was deleted, and has been put back from its copy", record.ConfigMapName))
	return rec, nil
}

// adopt returns rec as this plane's, if it was before or the spec asks for that, and the spec fits the data.
func (p *pass) adopt(ctx context.Context, rec *kubestore.Record) (*kubestore.Record, error) {
	returning := p.HCP.Annotations[kubestore.DataAnnotation] == rec.ID || rec.Restored() && rec.Owner.Name == p.HCP.Name
	if !returning && !p.HCP.Spec.AdoptRetainedData {
		p.Refuse(conditions.ReasonRetainedData, "the namespace holds the volumes, keys and record of an earlier plane, %s; "+
			"set spec.adoptRetainedData to take them over, or use another namespace", rec.Owner.Name)
		return nil, nil
	}
	resolved, errs := components.Resolve(p.HCP, rec.Record)
	// Other shards than the data's are more likely another plane's than a wish to move.
	if spec := &p.HCP.Spec; !returning && !rec.Now().Fits(spec) && (rec.Move == nil || !rec.Move.Other.Fits(spec)) {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "etcd", "managed", "shards"), fmt.Sprintf("the data has %s; edit them once it runs", rec.Now())))
	}
	if source, restores := record.SourceOf(&p.HCP.Spec); restores && !returning && location.Redact(source.From) != rec.Restores.First {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "restore"),
			"only a plane without data starts from a backup; leave it out, and once the plane runs use "+p.runtime.Target().Command("restore", "--from", "URL")))
	}
	if len(errs) > 0 {
		p.Refuse(conditions.ReasonInvalidSpec, "the spec does not fit the retained data; create the plane again with one that does: %v", errs.ToAggregate())
		return nil, nil
	}
	if whole, err := p.awaitRestore(ctx, rec, resolved); err != nil || !whole {
		return nil, err
	}
	for i := range rec.Shards {
		s := &rec.Shards[i]
		if s.Built().InMemory() {
			w, err := podruntime.ReadWorkload(ctx, p.env.Live, p.HCP.Namespace, s.Built())
			if err != nil {
				return nil, err
			}
			// A restored or imported StatefulSet may already have made pods, in which etcd has never started.
			if !slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool {
				return pod != nil && pod.DeletionTimestamp == nil && podruntime.HasStarted(pod)
			}) {
				resize.Revive(s, resolved.Desired(s.Name), w.HasClaims(), rec.NextIncarnation(p.Now))
			}
			// If only the record came back, the controllers have run all along.
			if rec.Restored() && s.Phase == record.Founding && !s.OnlyEvents() {
				s.Controllers.Stop()
			}
		}
		if rec.Restored() && onVolumes(*s) {
			s.Halt(record.Restored, v1alpha1.RecoverFromNewest, p.Now)
		}
		// It was meant for the data as it was then.
		if request := record.Request(p.HCP.Annotations[v1alpha1.RecoverRequestPrefix+s.Name]); request != "" && (request != s.Recover.Request || s.Recover.Phase == v1alpha1.RequestRunning) {
			s.Recover = v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestFailed, Message: "it is from before the plane came back; ask again"}
		}
	}
	// The ballot decides a move that was under way. Should its destinations come to serve, they too are of different moments.
	for _, s := range rec.Generations()[len(rec.Shards):] {
		if rec.Restored() && onVolumes(s) {
			rec.Generation(s.Name, s.Generation).Halt(record.Restored, v1alpha1.RecoverFromNewest, p.Now)
		}
	}
	if rec.Restore.InPlace() {
		restore.Withdraw(rec.Record, "it is from before the plane came back")
	}
	rec.Owner, rec.Home, rec.Completed = p.owner(), "", false
	return rec, nil
}

func onVolumes(s record.Shard) bool {
	return s.Built().Managed() && !s.Built().InMemory() && s.Phase != record.Founding
}

// awaitRestore reports whether a restore has brought back all that would otherwise be made anew. A
// backup tool leaves an object alone that exists, so a new key or claim would keep the real one out.
func (p *pass) awaitRestore(ctx context.Context, rec *kubestore.Record, resolved *plane.Plane) (whole bool, err error) {
	until := rec.Object.CreationTimestamp.Add(restorePatience)
	if !rec.Restored() || p.Now.After(until) {
		return true, nil
	}
	missing, err := credentials.Missing(ctx, p.runtime.Secrets(), resolved)
	if err != nil {
		return false, err
	}
	for i, name := range missing {
		missing[i] = "Secret " + name
	}
	for _, s := range slices.DeleteFunc(slices.Clone(rec.Shards), func(s record.Shard) bool { return !onVolumes(s) }) {
		w, err := podruntime.ReadWorkload(ctx, p.env.Live, p.HCP.Namespace, s.Built())
		if err != nil {
			return false, err
		}
		for i, name := range etcd.Claims(s.Built())[:s.Replicas] {
			// A StatefulSet that is there makes its own claims, whatever we do.
			if w.Claims[i] == nil && w.Set == nil {
				missing = append(missing, "PersistentVolumeClaim "+name)
			}
		}
	}
	if len(missing) > 0 {
		p.Facts.Failed = &conditions.Problem{Reason: conditions.ReasonAwaitingRestore, Message: fmt.Sprintf(
			"the plane has come back from a backup, and nothing is changed until %s, or until these are back too: %s", until.UTC().Format(time.RFC3339), strings.Join(missing, ", "))}
		p.Again(reconcile.Recheck)
	}
	return len(missing) == 0, nil
}

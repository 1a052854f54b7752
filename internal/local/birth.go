package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// cutShort returns the restore of a new plane that has never served, if the directory holds one. Such
// a plane is stopped, and made anew.
func cutShort(ctx context.Context, dir layout.Dir) (*record.Restore, error) {
	unfinished := func() *record.Restore {
		if rec, err := dir.Record(); err == nil && !rec.Restore.InPlace() { // admit reports any error
			return rec.Restore
		}
		return nil
	}
	if dir.Check() != nil || unfinished() == nil {
		return nil, nil //nolint:nilerr // admit reports it
	}
	err := stopAll(ctx, dir)
	return unfinished(), err
}

// chooseSource gives a new plane's record the source that the flag, the spec or an earlier attempt names,
// in that order. A plane that has data keeps it.
func (a *admission) chooseSource(o UpOptions) (err error) {
	source, _ := record.SourceOf(&o.File.Plane.Spec)
	if a.earlier != nil && source.From == "" {
		source = a.earlier.Source
	}
	if o.Restore != "" {
		source.At = "" // it is a time in another source
	}
	if source.From = cmp.Or(o.Restore, source.From); source.From == "" {
		if o.Identities != nil && a.newRecord {
			return errors.New("--identity opens a backup, and none is named; add --restore URL, or leave it out for an empty plane")
		}
		if o.At != "" {
			return errors.New("--at is a time in a plane's backups, and none are named; add --restore URL")
		}
		if o.NoChecksum && a.newRecord {
			return errors.New("--no-checksum is for a member's db file, and none is named; add --restore FILE, or leave it out for an empty plane")
		}
		return nil
	}
	source.At, source.NoChecksum = cmp.Or(o.At, source.At), source.NoChecksum || o.NoChecksum
	from, err := location.Parse(source.From)
	if err == nil {
		from, err = from.Absolute()
	}
	switch source.From = from.String(); {
	case err != nil:
		return err
	case o.File.Plane.Spec.Etcd.Unmanaged != nil:
		return errors.New("--restore: the plane's etcd is unmanaged, and whoever runs it restores it")
	case a.newRecord:
		a.record.Restore = record.NewRestore(source, time.Now())
	case a.record.Restores.First == from.Redacted() || o.Restore == "" && a.record.Restores.First != "":
		o.Progress.Note("note: the plane was created from " + a.record.Restores.First + ", and is not restored again")
	default:
		return fmt.Errorf("%s holds a plane that has data, and only a new one starts from a backup; use another directory, or replace the data with %s",
			a.dir, a.dir.Target().Command("restore", "--from", "URL"))
	}
	return nil
}

// readSource stages the restore of a new plane, if it has one. A failure leaves no trace in a directory that was empty.
func (a *admission) readSource(ctx context.Context, o UpOptions) (err error) {
	if !a.record.AwaitingRestore() {
		return nil
	}
	if a.unclaimed {
		if err := a.dir.Claim(); err != nil {
			return err
		}
	}
	spec := &o.File.Plane.Spec
	report, err := stage(ctx, a.dir, restore.Job{Record: a.record, Spec: spec, Identities: o.Identities, Step: o.Progress.Step})
	if err != nil && a.unclaimed {
		err = errors.Join(err, a.dir.Unclaim())
	}
	if err != nil {
		return err
	}
	a.record.TakeOrigin(report.Origin, spec, time.Now())
	a.carried = report.Keys
	o.Progress.Note("Restoring " + report.Origin.Summary)
	return nil
}

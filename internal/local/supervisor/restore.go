package supervisor

import (
	"cmp"
	"context"
	"os"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// ConsiderRestore begins the restore in place that a request brings, if it brings one. The command has
// read its source already. A request that is not acted on at once is never acted on.
func (p *pass) ConsiderRestore(resolved *plane.Plane, _ func(location.Location) error) {
	rec, r := p.Record, p.request.Restore
	if !p.isNew || !r.InPlace() || rec.Restore != nil || rec.Restores.Last.Request == r.Request {
		return
	}
	obstacle := restore.Obstacle(resolved)
	rec.Restore = new(*r)
	rec.Restore.Origin = nil // RestoreSource hands it over
	if obstacle != nil {
		rec.EndRestore(v1alpha1.RequestFailed, obstacle.Error())
		_ = os.RemoveAll(p.s.dir.Seeds(r.ID)) // else the next restore deletes them
	}
}

// RestoreSource also fails a restore in place whose members cannot start, which no wait would cure.
func (p *pass) RestoreSource(_ context.Context, r *record.Restore) (report restore.Report, _ error) {
	if staged := p.request.Restore; r != nil && staged != nil && staged.ID == r.ID {
		report.Origin, report.Keys = staged.Origin, p.request.Keys
	}
	if m := p.Record.Move; r.InPlace() && m.In(v1alpha1.MovePreparing) {
		p.s.locked(func() {
			for _, built := range m.Standby {
				if k := p.s.unitsOf(built.Built()); k != nil {
					for _, u := range k.units {
						report.Failure = cmp.Or(report.Failure, u.failure)
					}
				}
			}
		})
	}
	return report, nil
}

func (*pass) RestoreTrouble(context.Context, *record.Restore) string { return "" }

package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/move/mover"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
)

// Forecast is what an edit would move.
type Forecast struct {
	Transfers []Shipment `json:"transfers"`
	// Seconds is for the whole move.
	Seconds int64 `json:"estimatedSeconds"`
	// RestartsAPIServers is true if they must first get the router.
	RestartsAPIServers bool `json:"restartsAPIServers"`
	// Waiting is why it would not begin at once, and Blocked why it would not begin at all.
	Waiting string `json:"waiting,omitempty"`
	Blocked string `json:"blocked,omitempty"`
}

// Shipment is a transfer and its size.
type Shipment struct {
	v1alpha1.Transfer
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
}

// ErrUnderWay means that an edit cannot be measured yet.
var ErrUnderWay = errors.New("a move or a restore is under way, and the edit would wait for it")

// Foresee checks an edit of a running plane as the plane itself would. local is true for one of processes.
func Foresee(ctx context.Context, edit *manifest.File, running *v1alpha1.HostedControlPlane, rec *record.Record, clusters Clusters, local bool) (Forecast, error) {
	forecast := Forecast{Transfers: []Shipment{}}
	if edit.Plane.Name != running.Name {
		return forecast, fmt.Errorf("metadata.name: the file describes plane %s, not %s; name that plane, or another file", edit.Plane.Name, running.Name)
	}
	edit.Plane.Namespace = running.Namespace
	if err := edit.CheckUpdate(&manifest.File{Plane: running}); err != nil {
		return forecast, err
	}
	if rec.Move != nil {
		return forecast, ErrUnderWay
	}
	p, errs := plane.Resolve(edit.Plane, rec)
	if len(errs) > 0 {
		return forecast, errs.ToAggregate()
	}
	if !Due(p) {
		return forecast, nil
	}
	proposal, err := Check(ctx, p, clusters, time.Now())
	for _, t := range proposal.Transfers {
		forecast.Transfers = append(forecast.Transfers, Shipment{describe(t.Transfer), t.Keys, t.Bytes})
	}
	took := estimate(rec.Moves.Pace, proposal.work(), local)
	if limit := p.MoveRate(); limit > 0 {
		took += seconds(proposal.bytes(), limit) + min(seconds(proposal.snapshots, limit), mover.SnapshotTime)
	}
	if forecast.RestartsAPIServers = !rec.Moves.NeedRouter() && !plane.WantsRouter(&running.Spec, p.Shards); forecast.RestartsAPIServers {
		took += time.Duration(p.APIServers()) * restartTime
	}
	forecast.Seconds = int64(took.Round(time.Second).Seconds())
	forecast.Waiting, forecast.Blocked = proposal.Waiting, proposal.Blocked
	return forecast, err
}

// WriteText writes the form for people.
func (f Forecast) WriteText(w io.Writer) error {
	if len(f.Transfers) == 0 {
		_, err := fmt.Fprintln(w, "Nothing would move: every kind is in the shard that the file gives it.")
		return err
	}
	lines := []string{"FROM\tTO\tKEYS\tSIZE\tKINDS"}
	for _, t := range f.Transfers {
		to := t.To
		if t.From == t.To {
			to += " (anew)"
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%d\t%s\t%s", t.From, to, t.Keys, humanize.IBytes(uint64(t.Bytes)), cmp.Or(strings.Join(t.Resources, ", "), "all others")))
	}
	restart := "No apiserver restarts."
	if f.RestartsAPIServers {
		restart = "First the apiservers restart one by one, to get the router."
	}
	lines = append(lines, "", fmt.Sprintf("It should take about %s. %s Near its end, requests for these kinds wait for a moment.",
		time.Duration(f.Seconds)*time.Second, restart))
	if f.Waiting != "" {
		lines = append(lines, "It would wait, because "+f.Waiting+".")
	}
	return status.WriteTable(w, lines)
}

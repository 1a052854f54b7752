package reconcile

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

// visitTimeout bounds all the requests of one visit to one apiserver.
const visitTimeout = 30 * time.Second

// apiTask is the hosted API as a pass found it.
type apiTask struct {
	*Reconciler
	runtime Runtime
	record  *record.Record
	// routes has only the plane's namespace, its record and the way to its shards.
	routes *plane.Plane
	// servers are those that are ready. controllers has when each began to run, or zero if it is not to lead.
	servers     []observed.Instance
	controllers [2]time.Time
	// guest is nil while the plane must not be changed.
	guest *guest.Input
	// names are those that every apiserver's certificate is to have.
	names []string
	apiTrigger
}

type apiTrigger struct {
	serving observed.Serving
	digest  string
	upgrade v1alpha1.UpgradeStatus
	// publish is set at the end of a rotation.
	publish observed.Bundles
	// returned is when the latest outage of a shard ended.
	returned time.Time
}

func (p *Pass) observeAPI(found *record.Record, shards []conditions.Shard) {
	task := apiTask{Reconciler: p.Reconciler, runtime: p.runtime, record: found}
	task.upgrade, task.publish = found.Upgrade, p.bundles()
	// The routes of unmanaged shards cannot be edited, so even a spec that is refused has the right ones.
	task.routes = &plane.Plane{Namespace: p.HCP.Namespace, Record: found, Shards: shard.FromSpec(&p.HCP.Spec)}
	task.routes.Routed = plane.WantsRouter(&p.HCP.Spec, task.routes.Shards) || found.Moves.NeedRouter()
	if p.plane != nil {
		task.routes.Shards, task.routes.Routed = p.plane.Shards, p.plane.Routed
		task.guest, task.names = p.guestInput(found), p.plane.ExposedNames()
		task.digest = task.guest.Digest()
	}
	for _, s := range shards {
		if s.Report.Returned.After(task.returned) {
			task.returned = s.Report.Returned
		}
	}
	facts := conditions.API{Ready: p.programs.ReadyServers, Digest: task.digest, Returned: task.returned}
	facts.Servers = p.programs.CountServers(found.ServerSet())
	for _, server := range p.programs.Servers(found.ServerSet()) {
		facts.Left++
		if server.Serves() {
			task.servers = append(task.servers, server)
		} else if server.Trouble != "" && !server.Stopping {
			facts.Trouble = server.Name + " " + server.Trouble
		}
	}
	task.serving = servingOf(p.programs)
	if !found.HoldsControllers() {
		task.controllers = controllersSince(p.programs, p.HCP.Spec.Configuration)
	}

	key := p.key(kubebin.APIServer)
	p.apis.Keep(key, task.apiTrigger, task.watch())
	var seen bool
	facts.Report, seen = p.apis.Result(key)
	facts.Stale = facts.Report.Serving != task.serving
	p.Unseen = p.Unseen || !seen
	p.api, p.Facts.API = task, facts
}

var servingSeed = maphash.MakeSeed()

func servingOf(programs observed.Programs) (sum observed.Serving) {
	type run struct {
		id    string
		since int64
	}
	for _, i := range programs.Instances {
		if i.Serves() && slices.Contains(servers, i.Program) {
			sum += observed.Serving(maphash.Comparable(servingSeed, run{i.ID, i.Since.Unix()}))
		}
	}
	return sum
}

// guestInput returns what the hosted cluster's objects are made from, for a job to keep.
func (p *Pass) guestInput(found *record.Record) *guest.Input {
	pinned := found.Workload(kubebin.APIServer) // so that the add-ons wait for the plane's wave too
	lean := *p.plane
	lean.DesiredSpec = new(*lean.DesiredSpec) // a pointer into the object would keep its status alive with the job
	return &guest.Input{Plane: lean.Under(found), Trust: p.keys.Set.ClusterTrust(), Mirror: pinned.Mirror, ToolsImage: pinned.ToolsImage}
}

// watch returns the job that configures the hosted API, and finds out what it can do.
func (t apiTask) watch() jobs.Job[observed.API] {
	var calmAt time.Time
	return func(ctx context.Context, report observed.API) (_ observed.API, again time.Duration) {
		if t.canWait(calmAt) {
			return report, t.Pace.Settled
		}
		calmAt = time.Time{}
		next := t.visitAny(ctx, report)
		if again = t.nextVisit(next, report); again == t.Pace.Calm {
			calmAt = time.Now()
		}
		return next, again
	}
}

func (t apiTask) nextVisit(r, previous observed.API) time.Duration {
	patient := r.Hosted.Problem != "" && r.Hosted.Tried != t.digest
	// Add-ons that were just changed may still run their former pods.
	addOnsAtRest := r.AddOns == guest.Health{} && r.Hosted.Digest == previous.Hosted.Digest
	switch {
	case r.Problem != "":
		return t.Pace.Failing
	case patient, r.Unserved != "", r.Leaders.Problem != "" && !r.Leaders.Lasting:
		return t.Pace.Changing
	case r.Named != strings.Join(t.names, ","):
		return 2 * t.Pace.Changing // their files have yet to be updated
	case r.Unreachable != "" || r.Hosted.Problem != "" || r.Leaders.Lasting:
		return t.Pace.Failing
	case t.routes.Managed() && addOnsAtRest && !t.record.Upgrading() && r.Unmatched.Undefined == "":
		return t.Pace.Calm // its instances tell whether it serves
	}
	return t.Pace.Settled
}

// visitAny goes through the first apiserver that answers. What concerns each of them, it asks of all.
func (t apiTask) visitAny(ctx context.Context, previous observed.API) observed.API {
	kept := observed.API{
		Serving: t.serving, Hosted: previous.Hosted, AddOns: previous.AddOns, Named: previous.Named,
		Reconnected: previous.Reconnected, Unserved: previous.Unserved, Unmatched: previous.Unmatched, Problem: "no apiserver is ready",
	}
	for _, server := range t.servers {
		report := kept
		report.Problem = ""
		err := withAPI(ctx, t.runtime, server, func(api API) error { return t.visit(ctx, api, &report, previous) })
		if err != nil {
			kept.Problem = err.Error()
			continue
		}
		if names := strings.Join(t.names, ","); report.Named != names && t.allNamed(ctx) {
			report.Named = names
		}
		t.checkReconnected(ctx, &report, previous)
		return report
	}
	return kept
}

func (t apiTask) visit(ctx context.Context, api API, report *observed.API, previous observed.API) (err error) {
	ctx, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	// Unmanaged shards are never dialled from here: a spec must not be able to aim the operator at an address.
	if !t.routes.Managed() {
		unreachable, err := api.Unreachable(ctx, t.routes)
		if err != nil {
			return err
		}
		report.Reached, report.Unreachable = true, strings.Join(unreachable, ",")
	}
	if t.guest != nil {
		if report.Hosted, report.Configured, err = t.configure(ctx, api, previous.Hosted); err != nil {
			return err
		}
	}
	if t.record.Upgrading() {
		if report.Version, err = api.MinorVersion(ctx); err != nil {
			return err
		}
	}
	if t.publish != (observed.Bundles{}) {
		if err := api.Publish(ctx, []byte(t.publish.Clients), []byte(t.publish.FrontProxy)); err != nil {
			return err
		}
		report.Published = t.publish
	}
	if report.Unmatched, err = t.unmatched(ctx, api); err != nil {
		return err
	}
	report.Leaders = t.checkLeaders(ctx, api, previous)
	// It is no fault of the plane's if this fails, as it does while the shard of Pods is away.
	ctx, cancel = context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if health, err := api.AddOnHealth(ctx); err == nil {
		report.AddOns = health
	}
	return nil
}

func (t apiTask) unmatched(ctx context.Context, api API) (observed.Unmatched, error) {
	entries := record.CustomKinds(t.record.Now())
	if len(entries) == 0 {
		return observed.Unmatched{}, nil
	}
	undefined, aggregated, err := api.Unmatched(ctx, entries)
	return observed.Unmatched{Undefined: strings.Join(undefined, ","), Aggregated: strings.Join(aggregated, ",")}, err
}

func (t apiTask) allNamed(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	for _, server := range t.servers {
		var named bool
		_ = withAPI(ctx, t.runtime, server, func(api API) error { // one that is not reached is not known to be named
			named = api.HasNames(ctx, t.names)
			return nil
		})
		if !named {
			return false
		}
	}
	return true
}

func withAPI(ctx context.Context, access Access, server observed.Instance, use func(API) error) error {
	api, err := access.API(ctx, server)
	if err == nil {
		defer api.Close()
		err = use(api)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", server.Name, err)
	}
	return nil
}

package robustness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shardplane/shardplane/test/robustness/history"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

type run struct {
	Target
	Options
	epoch time.Time
	// sources are by the name of their kind.
	sources map[string]*traffic.Source
}

// Run gives each fault a round, and stops after the first that fails. What the checker found is in
// the error as history.Violation. The report covers the rounds that passed.
func Run(ctx context.Context, target Target, faults []Fault, options Options) (Report, error) {
	report := newReport(target)
	if err := validate(target, faults); err != nil {
		return report, err
	}
	r := &run{Target: target, Options: options, epoch: time.Now(), sources: map[string]*traffic.Source{}}
	r.HealLimit, r.SettleLimit = cmp.Or(r.HealLimit, 3*time.Minute), cmp.Or(r.SettleLimit, 90*time.Second)
	for _, s := range target.Shards {
		for _, kind := range s.Kinds {
			source, err := traffic.Start(ctx, target.Config, kind, options.Seed+uint64(len(r.sources)), r.epoch)
			if err != nil {
				return report, err
			}
			defer source.Stop()
			r.sources[kind.String()] = source
		}
	}
	// The first fault too must meet timers that have fired.
	if err := r.outwaitTimers(ctx); err != nil {
		return report, err
	}
	checker := history.NewChecker(r.SettleLimit)
	for i, fault := range faults {
		title := fmt.Sprintf("fault %d of %d, %s (%s)", i+1, len(faults), fault.Kind, fault.Victim)
		round, err := r.round(ctx, fault)
		if ctx.Err() != nil {
			return report, errors.Join(fmt.Errorf("%s was cut short: %w", title, context.Cause(ctx)), err)
		}
		for _, violation := range checker.Check(round) {
			err = errors.Join(err, violation)
		}
		if r.Deaths != nil {
			err = errors.Join(err, r.Deaths())
		}
		if err != nil {
			return report, fmt.Errorf("%s, from %.3fs (%s) to %.3fs:\n%w", title,
				round.Fault.From.Seconds(), r.epoch.Add(round.Fault.From).Format(time.TimeOnly), round.Fault.To.Seconds(), err)
		}
		report.add(fault, round)
		if r.Logf != nil {
			r.Logf("%.0fs: %s: healed in %.1fs", r.now().Seconds(), title, (round.Fault.To - round.Fault.From).Seconds())
		}
	}
	return report, nil
}

func validate(target Target, faults []Fault) error {
	if len(faults) == 0 || !slices.ContainsFunc(target.Shards, func(s Shard) bool { return len(s.Kinds) > 0 }) {
		return errors.New("a run needs a fault, and a shard with a kind")
	}
	for _, f := range faults {
		if err := validateMoves(target.Shards, f); err != nil {
			return fmt.Errorf("fault %s %w", f.Kind, err)
		}
		target.Shards = f.leaves(target.Shards)
		for name, loss := range f.MayLose {
			switch i := slices.IndexFunc(target.Shards, func(s Shard) bool { return s.Name == name }); {
			case i < 0:
				return fmt.Errorf("fault %s names shard %s, which the target lacks", f.Kind, name)
			case loss == history.Everything && !target.Shards[i].InMemory:
				return fmt.Errorf("fault %s lets persistent shard %s lose everything; at most it may lose this round's writes", f.Kind, name)
			}
		}
	}
	return nil
}

func (r *run) now() time.Duration { return time.Since(r.epoch) }

// round returns what was seen, even with an error.
func (r *run) round(ctx context.Context, fault Fault) (round history.Round, err error) {
	var clients []*traffic.Round
	r.Shards = fault.leaves(r.Shards)
	for _, s := range r.Shards {
		for _, kind := range s.Kinds {
			c := r.sources[kind.String()].Begin(ctx)
			if clients = append(clients, c); fault.moves(kind.String()) > 0 {
				c.LeaveTrail(ctx)
			}
		}
	}
	round.Fault, err = r.strike(ctx, fault, clients)
	round.Aborted = err != nil

	settling, cancel := context.WithTimeout(ctx, r.SettleLimit)
	defer cancel()
	if round.Aborted {
		cancel()
	}
	ended, errs := make([]history.Traffic, len(clients)), make([]error, len(clients))
	var ending sync.WaitGroup
	for i, c := range clients {
		ending.Go(func() {
			ended[i], errs[i] = c.End(settling)
			ended[i].Moves, ended[i].Touched = fault.moves(ended[i].Kind), fault.DropsRouter
			if r.Compactions != nil && ended[i].Kind == traffic.Events.String() {
				ended[i].TTL = Period
			}
		})
	}
	ending.Wait()
	if !round.Aborted {
		err = errors.Join(errs...)
		round.Aborted = err != nil
	}
	for _, s := range r.Shards {
		shard := history.Shard{Name: s.Name, MayLose: fault.MayLose[s.Name], Kinds: ended[:len(s.Kinds)]}
		ended = ended[len(s.Kinds):]
		if r.Members != nil && err == nil {
			err = r.settle(ctx, "hash shard "+s.Name, func(ctx context.Context) (err error) {
				shard.Members, err = r.Members(ctx, s.Name)
				return err
			})
		}
		round.Shards = append(round.Shards, shard)
	}
	return round, err
}

// strike puts the fault between two stretches of traffic, and returns how long it lasted.
func (r *run) strike(ctx context.Context, fault Fault, clients []*traffic.Round) (lasted history.Span, err error) {
	flowing := func(context.Context) (err error) {
		for _, c := range clients {
			err = errors.Join(err, c.Flowing(lasted.To))
		}
		return err
	}
	if err := r.settle(ctx, "traffic before the fault", flowing); err != nil {
		return history.Span{From: r.now(), To: r.now()}, err
	}
	before, err := r.apiServers(ctx)
	if lasted.From = r.now(); err == nil {
		err = r.injectAndHeal(ctx, fault)
	}
	if lasted.To = r.now(); err != nil {
		return lasted, err
	}
	if err := r.settle(ctx, "traffic after the fault", flowing); err != nil {
		return lasted, err
	}
	if err := r.outwaitTimers(ctx); err != nil {
		return lasted, err
	}
	after, err := r.apiServers(ctx)
	if err == nil && after != before && !fault.RestartsAPIServer {
		err = fmt.Errorf("an apiserver restarted: %s became %s", before, after)
	}
	return lasted, err
}

func (r *run) injectAndHeal(ctx context.Context, fault Fault) error {
	ctx, cancel := context.WithTimeout(ctx, r.HealLimit)
	defer cancel()
	evidence, err := fault.Inject(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("inject: %w", err)
	case evidence == nil:
		return errors.New("the fault offers no evidence that it fired")
	}
	if err := Await(ctx, evidence); err != nil {
		return fmt.Errorf("the fault left no mark: %w", err)
	}
	if err := Await(ctx, r.Healed); err != nil {
		return fmt.Errorf("not healed: %w", err)
	}
	return nil
}

func (r *run) apiServers(ctx context.Context) (identity string, err error) {
	if r.APIServers == nil {
		return "", nil
	}
	err = r.settle(ctx, "identify the apiservers", func(ctx context.Context) (err error) {
		identity, err = r.APIServers(ctx)
		return err
	})
	return identity, err
}

func (r *run) settle(ctx context.Context, what string, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.SettleLimit)
	defer cancel()
	if err := Await(ctx, try); err != nil {
		return fmt.Errorf("%s, after %s: %w", what, r.SettleLimit, err)
	}
	return nil
}

package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Recover has the supervisor rebuild a shard, and waits for its answer. It starts a stopped plane,
// which `local up` does not leave running without every quorum.
func (p *Plane) Recover(ctx context.Context, shard, from string, step func(string)) (summary string, err error) {
	dir := p.layout.Dir
	switch s, err := p.layout.Shard(shard); {
	case err != nil:
		return "", err
	case !s.Managed():
		return "", fmt.Errorf("shard %s is unmanaged; whoever runs its etcd recovers it", shard)
	}
	unlock, err := dir.Lock(ctx, func() { step(waitingForLock) })
	if err != nil {
		return "", err
	}
	defer unlock()
	if !p.running() {
		if err := p.startForRecovery(ctx, shard, step); err != nil {
			return "", err
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, stopAll(context.WithoutCancel(ctx), dir))
			}
		}()
	}
	request := record.RecoverRequest(from, time.Now())
	if err := dir.Annotate(ctx, layout.Annotations{v1alpha1.RecoverRequestPrefix + shard: request}); err != nil {
		return "", err
	}
	step("Rebuilding shard " + shard)
	err = p.poll(ctx, func(rec *record.Record) (bool, error) {
		answer := rec.Shard(shard).Recover
		switch summary = answer.Message; {
		case answer.Request != request || answer.Phase == v1alpha1.RequestRunning:
			return false, nil
		case answer.Phase == v1alpha1.RequestFailed:
			return true, fmt.Errorf("shard %s: %s", shard, answer.Message)
		}
		return true, nil
	})
	return summary, err
}

// startForRecovery returns once the shard has shown whether it can do without.
func (p *Plane) startForRecovery(ctx context.Context, shard string, step func(string)) error {
	step("Starting the plane")
	release, err := layout.FindRelease(ctx, versionToRun(p.layout.Plane), io.Discard)
	if err != nil {
		return err
	}
	l := launch{dir: p.layout.Dir, request: layout.Request{ID: rand.Text(), Release: release}}
	if err := l.dir.SaveRequest(l.request); err != nil {
		return err
	}
	if err := l.startSupervisor(ctx); err != nil {
		return err
	}
	if err := p.poll(ctx, func(*record.Record) (bool, error) {
		for _, s := range l.dir.Report().Shards {
			if s.Name == shard && s.Healing.Fault() {
				return true, nil
			}
		}
		for _, process := range l.dir.Report().Processes {
			if process.Shard == shard && (process.Ready || process.Failure != "") {
				return true, nil
			}
		}
		return false, nil
	}); err != nil {
		return errors.Join(err, stopAll(context.WithoutCancel(ctx), l.dir))
	}
	return nil
}

// poll reads the record until done, for as long as the supervisor runs.
func (p *Plane) poll(ctx context.Context, done func(*record.Record) (bool, error)) error {
	for dir := p.layout.Dir; ; {
		running := p.running()
		rec, err := dir.Record()
		if err != nil {
			return err
		}
		if ok, err := done(rec); ok {
			return err
		}
		if !running {
			return fmt.Errorf("the supervisor ended; its log is %s", dir.Log(layout.Supervisor))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * reportPoll):
		}
	}
}

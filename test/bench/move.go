package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/test/internal/seed"
	"github.com/shardplane/shardplane/test/internal/writers"
	"github.com/shardplane/shardplane/test/robustness"
)

const (
	fewObjects, manyObjects, objectSize = 100_000, 1_000_000, 1024
	// destination is the shard that ConfigMaps move to.
	destination = "configmaps"
	// moveLimit ends a run that is stuck.
	moveLimit = 10 * time.Minute
)

// moveSide has one value a run. Times are in seconds.
type moveSide struct {
	objects                         seed.ConfigMaps
	whole, estimate, pause, peakMiB samples
	moving, staying                 kindSide
}

type kindSide struct {
	gap, slowest samples
	// p99 is of the writes during the move, and calmP99 of those before and after.
	p99, calmP99  samples
	acked, failed int
}

func (k *kindSide) add(w *writers.Writes) {
	k.gap = append(k.gap, w.Longest.Length.Seconds())
	var during, calm samples
	for _, write := range w.Timings {
		if write.During {
			during = append(during, write.Took.Seconds())
		} else {
			calm = append(calm, write.Took.Seconds())
		}
	}
	k.slowest, k.p99, k.calmP99 = append(k.slowest, during.quantile(1)), append(k.p99, during.quantile(0.99)), append(k.calmP99, calm.quantile(0.99))
	k.acked, k.failed = k.acked+len(w.Acked), k.failed+len(w.Failures)
}

func objects(count int) seed.ConfigMaps {
	return seed.ConfigMaps{Namespace: metav1.NamespaceDefault, Count: count, Size: objectSize}
}

// move compares live moves of ConfigMaps out of the default shard with the ways to move them by hand, and with
// another release's if there is one.
func (b bench) move(ctx context.Context) error {
	specs := func(router v1alpha1.RouterPolicy) (before, after string, err error) {
		edit := func(name string, more ...v1alpha1.ManagedEtcdShard) (string, error) {
			return b.editedPlane(name+string(router)+".yaml", func(spec *v1alpha1.HostedControlPlaneSpec) {
				spec.Etcd.Router, spec.Etcd.Managed.Shards = router, append(spec.Etcd.Managed.Shards, more...)
				spec.Configuration.ControllerManager.Flags = idleControllers
			})
		}
		if before, err = edit("unmoved"); err == nil {
			after, err = edit("moved", v1alpha1.ManagedEtcdShard{Name: destination, Replicas: 1, Resources: []v1alpha1.ShardResource{{Resource: "configmaps"}}})
		}
		return before, after, err
	}
	before, after, err := specs(v1alpha1.RouterAlways)
	directBefore, directAfter, directErr := specs("")
	if err = errors.Join(err, directErr); err != nil {
		return err
	}
	template, err := b.template(ctx, directAfter)
	if err != nil {
		return err
	}
	live := func(b bench, before, after string, side *moveSide) func() error {
		return func() error {
			return b.measure(ctx, before, func(p *layout.Plane, _ time.Duration) error { return b.moveOnce(ctx, p, after, side) })
		}
	}
	sides := []*moveSide{{objects: objects(fewObjects)}, {objects: objects(manyObjects)}}
	byHand := &handSide{objects: objects(fewObjects)}
	runs := []func() error{live(b, before, after, sides[0]), live(b, before, after, sides[1]), func() error { return b.moveByHand(ctx, template, byHand) }}
	if other := b; b.otherCLI != "" {
		other.cli, sides = b.otherCLI, append(sides, &moveSide{objects: objects(manyObjects)})
		runs = append(runs, live(other, directBefore, directAfter, sides[2]))
	}
	if err := b.inTurn("move", runs...); err != nil {
		return err
	}
	return printMoves(sides, byHand)
}

func (b bench) moveOnce(ctx context.Context, p *layout.Plane, after string, side *moveSide) error {
	ctx, cancel := context.WithTimeout(ctx, moveLimit)
	defer cancel()
	config, api, err := populate(ctx, p, side.objects)
	if err != nil {
		return err
	}
	var forecast move.Forecast
	planned, err := exec.CommandContext(ctx, b.cli, "plan", "-f", after, "--dir", string(p.Dir), "-o", "json").Output()
	if err = cmp.Or(err, json.Unmarshal(planned, &forecast)); err != nil {
		return fmt.Errorf("plan: %w", err)
	}
	var peakKiB int64
	var took time.Duration
	t, err := writers.During(ctx, config, func() (err error) {
		began := time.Now()
		peakKiB, err = peakMemory(p.Dir.Slot(layout.Mover), func() error {
			return b.shardplane(ctx, "local", "up", "-f", after, "--dir", string(p.Dir), "--timeout", moveLimit.String())
		})
		took = time.Since(began)
		return err
	})
	if err != nil {
		return err
	}
	rec, err := p.Dir.Record()
	if err != nil {
		return err
	}
	last := rec.Moves.Last
	if last == nil || last.Phase != v1alpha1.MoveSucceeded || last.PauseDuration == nil || last.KeysCopied < int64(side.objects.Count) {
		return fmt.Errorf("the plane reports no finished move of %d keys: %+v", side.objects.Count, last)
	}
	side.whole, side.estimate = append(side.whole, took.Seconds()), append(side.estimate, float64(forecast.Seconds))
	side.pause, side.peakMiB = append(side.pause, last.PauseDuration.Seconds()), append(side.peakMiB, float64(peakKiB)/1024)
	side.moving.add(t.Moving)
	side.staying.add(t.Staying)
	steps, err := os.ReadFile(p.Dir.Log(layout.Mover))
	fmt.Fprintf(os.Stderr, "\n%d objects took %.1f s, until %s:\n%s", side.objects.Count, took.Seconds(), last.EndTime.Format(time.TimeOnly), steps)
	return errors.Join(err, side.objects.Check(ctx, api))
}

// populate seeds the default shard, and returns an administrator's client once the apiserver has caught up.
func populate(ctx context.Context, p *layout.Plane, objects seed.ConfigMaps) (*rest.Config, kubernetes.Interface, error) {
	config, err := p.Dir.Admin()
	if err != nil {
		return nil, nil, err
	}
	config.Timeout, config.ContentType = 0, runtime.ContentTypeProtobuf
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	if err := onShard(p, shard.Default, func(conn *grpc.ClientConn) error { return objects.Write(ctx, conn, p.Record.KeyPrefix) }); err != nil {
		return nil, nil, err
	}
	return config, api, robustness.Await(ctx, func(ctx context.Context) error { return objects.Check(ctx, api) })
}

func onShard(p *layout.Plane, name string, use func(*grpc.ClientConn) error) error {
	s, err := p.Shard(name)
	if err != nil {
		return err
	}
	cluster, err := p.Cluster(s)
	if err != nil {
		return err
	}
	return cluster.Call(cluster.Members[0], use)
}

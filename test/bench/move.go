package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/test/internal/seed"
	"github.com/shardplane/shardplane/test/internal/writers"
	"github.com/shardplane/shardplane/test/robustness"
)

const (
	fewObjects, manyObjects, objectSize = 10_000, 100_000, 1024
	// destination is the shard that ConfigMaps move to.
	destination = "configmaps"
	// moveLimit ends a run that is stuck.
	moveLimit = 10 * time.Minute
)

// moveSide has one value a run. Times are in seconds.
type moveSide struct {
	objects                              seed.ConfigMaps
	whole, pause, keysPerSecond, peakMiB samples
	moving, staying                      kindSide
}

type kindSide struct {
	gap           samples
	acked, failed int
}

func (k *kindSide) add(w *writers.Writes) {
	k.gap = append(k.gap, w.Longest.Length.Seconds())
	k.acked, k.failed = k.acked+len(w.Acked), k.failed+len(w.Failures)
}

func objects(count int) seed.ConfigMaps {
	return seed.ConfigMaps{Namespace: metav1.NamespaceDefault, Count: count, Size: objectSize}
}

// move compares live moves of ConfigMaps out of the default shard with the ways to move them by hand.
func (b bench) move(ctx context.Context) error {
	after, err := b.editedSpec("moved.yaml", func(etcd *v1alpha1.ManagedEtcdSpec) {
		etcd.Shards = append(etcd.Shards, v1alpha1.ManagedEtcdShard{Name: destination, Replicas: 1, Resources: []v1alpha1.ShardResource{{Resource: "configmaps"}}})
	})
	if err != nil {
		return err
	}
	template, err := b.template(ctx, after)
	if err != nil {
		return err
	}
	few, many, byHand := &moveSide{objects: objects(fewObjects)}, &moveSide{objects: objects(manyObjects)}, &handSide{objects: objects(manyObjects)}
	live := func(side *moveSide) func() error {
		return func() error {
			return b.measure(ctx, b.spec, func(p *layout.Plane, _ time.Duration) error { return b.moveOnce(ctx, p, after, side) })
		}
	}
	if err := b.inTurn("move", live(few), live(many), func() error { return b.moveByHand(ctx, template, byHand) }); err != nil {
		return err
	}
	return printMoves(few, many, byHand)
}

func (b bench) moveOnce(ctx context.Context, p *layout.Plane, after string, side *moveSide) error {
	ctx, cancel := context.WithTimeout(ctx, moveLimit)
	defer cancel()
	config, api, err := populate(ctx, p, side.objects)
	if err != nil {
		return err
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
	move := p.Dir.Report().Status.Move
	if move == nil || move.Phase != v1alpha1.MoveSucceeded || move.PauseDuration == nil || move.KeysCopied < int64(side.objects.Count) {
		return fmt.Errorf("the plane reports no finished move of %d keys: %+v", side.objects.Count, move)
	}
	steps, err := readSteps(p.Dir.Log(layout.Mover))
	if err != nil {
		return err
	}
	side.whole, side.pause = append(side.whole, took.Seconds()), append(side.pause, move.PauseDuration.Seconds())
	side.keysPerSecond = append(side.keysPerSecond, float64(move.KeysCopied)/steps.following.Sub(steps.copying).Seconds())
	side.peakMiB = append(side.peakMiB, float64(peakKiB)/1024)
	side.moving.add(t.Moving)
	side.staying.add(t.Staying)

	fmt.Fprintf(os.Stderr, "  %d objects, in seconds from the fence: the copy ran from %+.2f to %+.2f\n",
		side.objects.Count, steps.copying.Sub(steps.fencing).Seconds(), steps.following.Sub(steps.fencing).Seconds())
	for _, w := range []*writers.Writes{t.Moving, t.Staying} {
		fmt.Fprintf(os.Stderr, "    %+.2f %s: the longest gap, of %.2f\n", w.Longest.From.Sub(steps.fencing).Seconds(), w.Resource, w.Longest.Length.Seconds())
		for _, f := range w.Failures {
			fmt.Fprintf(os.Stderr, "    %+.2f %s: %v\n", f.At.Sub(steps.fencing).Seconds(), w.Resource, f.Cause)
		}
	}
	return side.objects.Check(ctx, api)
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

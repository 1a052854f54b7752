package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/test/internal/tenant"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/local"
)

// patient is a whole shard of a new plane, about to be harmed.
type patient struct {
	local.Shard
	name  string
	plane local.Plane
	api   kubernetes.Interface
}

func newPatient(ctx context.Context, plane local.Plane, shard string) (p patient, err error) {
	p = patient{name: shard, plane: plane}
	target, err := plane.Target()
	if err != nil {
		return p, err
	}
	target.Config.QPS = -1
	if p.api, err = kubernetes.NewForConfig(target.Config); err != nil {
		return p, err
	}
	if p.Shard, err = plane.Shard(ctx, shard); err != nil {
		return p, err
	}
	return p, p.write(ctx)
}

// write creates an object in the shard, through the apiserver.
func (p patient) write(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	meta, create := metav1.ObjectMeta{GenerateName: "bench-"}, metav1.CreateOptions{}
	switch p.name {
	case local.Single:
		event := tenant.Event("")
		event.ObjectMeta = meta
		_, err = p.api.CoreV1().Events(tenant.Namespace).Create(ctx, event, create)
	case local.Memory:
		_, err = p.api.CoordinationV1().Leases(tenant.Namespace).Create(ctx, &coordinationv1.Lease{ObjectMeta: meta}, create)
	default:
		_, err = p.api.CoreV1().ConfigMaps(tenant.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, create)
	}
	return err
}

// timeUntil waits for each condition in turn.
func timeUntil(ctx context.Context, conditions ...func(context.Context) error) (time.Duration, error) {
	began := time.Now()
	for _, condition := range conditions {
		if err := robustness.Await(ctx, condition); err != nil {
			return 0, err
		}
	}
	return time.Since(began), nil
}

func memberVotes(damage func(dataDir string) error) func(context.Context, patient) (time.Duration, error) {
	return func(ctx context.Context, p patient) (time.Duration, error) {
		value := make([]byte, 100_000)
		for i := range 1000 {
			_, _ = rand.Read(value) // it cannot fail
			if err := p.Put(ctx, fmt.Sprint("live/", i), value); err != nil {
				return 0, err
			}
		}
		s, err := p.plane.Shard(ctx, p.name)
		if err != nil {
			return 0, err
		}
		follower := (s.Leader() + 1) % len(s.Members)
		if err := local.Crash(ctx, damage, s.Members[follower]); err != nil {
			return 0, err
		}
		return timeUntil(ctx, func(ctx context.Context) error {
			if state := s.Cluster.Observe(ctx); !state.AllHealthy() {
				return errors.New(state.Problems())
			}
			return nil
		})
	}
}

func shardTakesWrites(damage func(dataDir string) error) func(context.Context, patient) (time.Duration, error) {
	return func(ctx context.Context, p patient) (time.Duration, error) {
		if err := local.Crash(ctx, damage, p.Members...); err != nil {
			return 0, err
		}
		return timeUntil(ctx, p.write)
	}
}

func alarmClears(ctx context.Context, p patient) (time.Duration, error) {
	if err := p.Fill(ctx); err != nil {
		return 0, err
	}
	return timeUntil(ctx, p.TakesWrites, p.write)
}

func defragByHand(history int64) func(context.Context, patient) (time.Duration, error) {
	return func(ctx context.Context, p patient) (time.Duration, error) {
		if err := p.Overwrite(ctx, history); err != nil {
			return 0, err
		}
		began, first := time.Now(), p.Cluster.Observe(ctx)[0]
		err := p.Cluster.Call(first.Member, func(conn *grpc.ClientConn) error {
			_, err := pb.NewKVClient(conn).Compact(ctx, &pb.CompactionRequest{Revision: first.Revision, Physical: true})
			return err
		})
		if err == nil {
			_, err = p.plane.Run(ctx, "defrag", "--shard", p.name)
		}
		took := time.Since(began)
		if err == nil && !p.Cluster.Observe(ctx).Fits(history/2) {
			err = errors.New("the shard did not shrink, so there is no baseline")
		}
		return took, err
	}
}

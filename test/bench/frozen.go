package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/test/internal/tenant"
)

const (
	// frozenSenders outnumber the apiserver's 600 seats.
	frozenSenders = 700
	// frozenWindow outlasts the 34 seconds for which a request to a frozen shard keeps its seat.
	frozenWindow = 40 * time.Second
)

// frozenSide has one value a run, in milliseconds.
type frozenSide struct {
	name           string
	isolated       bool
	p99, slowest   samples
	failed, writes int
}

// frozen compares Secret writes beside a frozen shard of ConfigMaps, with and without its priority levels.
func (b bench) frozen(ctx context.Context) error {
	spec, err := b.editedSpec("frozen.yaml", func(etcd *v1alpha1.ManagedEtcdSpec) {
		etcd.Shards = []v1alpha1.ManagedEtcdShard{{Name: "maps", Replicas: 1, Resources: []v1alpha1.ShardResource{{Resource: "configmaps"}}}}
	})
	if err != nil {
		return err
	}
	with, without := &frozenSide{name: "with the shard's levels", isolated: true}, &frozenSide{name: "routed only"}
	run := func(side *frozenSide) func() error {
		return func() error {
			return b.measure(ctx, spec, func(p *layout.Plane, _ time.Duration) error { return side.once(ctx, p) })
		}
	}
	if err := b.inTurn("frozen", run(with), run(without)); err != nil {
		return err
	}
	return printTable(fmt.Sprintf("Milliseconds for a Secret write, while the same account keeps %d writes to a frozen shard under way", frozenSenders),
		"\tp99\tslowest\tfailed writes", with.row(), without.row(),
		fmt.Sprintf("ratio\t%.3f\t%.3f", with.p99.median()/without.p99.median(), with.slowest.median()/without.slowest.median()))
}

func (s *frozenSide) row() string {
	return fmt.Sprintf("%s\t%s\t%s\t%d of %d", s.name, s.p99.format(0), s.slowest.format(0), s.failed, s.writes)
}

func (s *frozenSide) once(ctx context.Context, p *layout.Plane) (err error) {
	admin, err := p.Dir.Admin()
	if err != nil {
		return err
	}
	account, err := tenant.New(ctx, admin, "bench")
	if err != nil {
		return err
	}
	// The supervisor would put the levels back.
	for _, process := range []string{layout.Supervisor, "etcd-maps-0"} {
		pid, running := p.Dir.Slot(process).Holder()
		if !running {
			return fmt.Errorf("%s does not run", process)
		}
		if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, syscall.Kill(pid, syscall.SIGCONT)) }()
	}
	if !s.isolated {
		if err := guest.IsolateShards(ctx, kubernetes.NewForConfigOrDie(admin).FlowcontrolV1(), nil); err != nil {
			return err
		}
	}
	storm, err := account.Storm(ctx, frozenSenders, tenant.ConfigMaps)
	if err != nil {
		return err
	}
	defer storm.Stop()
	time.Sleep(rampUp)
	latencies, failed := pace(ctx, writeInterval, frozenWindow, func(ctx context.Context, _ int) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}
		return account.Client.CoreV1().RESTClient().Post().Namespace(tenant.Namespace).Resource("secrets").Body(secret).MaxRetries(0).Do(ctx).Error()
	})
	s.p99, s.slowest = append(s.p99, latencies.quantile(0.99)), append(s.slowest, latencies.quantile(1))
	s.failed, s.writes = s.failed+failed, s.writes+len(latencies)
	return ctx.Err()
}

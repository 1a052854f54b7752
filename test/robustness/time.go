package robustness

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// Period is what every long timer is shortened to. It is the shortest lease that etcd grants.
const Period = 2 * time.Second

// periods is how many of them pass after each fault.
const periods = 2

// CompressTime shortens the timers that a spec can set. docs/internals/robustness.md lists them.
func CompressTime(spec *v1alpha1.HostedControlPlaneSpec) {
	period := Period.String()
	spec.Configuration.APIServer.Flags = map[string]string{
		"etcd-compaction-interval": period, "event-ttl": period, "etcd-count-metric-poll-period": period,
	}
	spec.Configuration.ControllerManager.Flags = map[string]string{"min-resync-period": period}
	spec.Etcd.Managed.Defrag = v1alpha1.EtcdDefrag{
		Interval: &metav1.Duration{Duration: Period}, MinSize: new(resource.Quantity), MinFreePercent: new(int32(25)),
	}
}

// Compactions counts those that apiservers have begun in a shard's present history.
func Compactions(ctx context.Context, cluster etcdcluster.Cluster) (count int64, err error) {
	err = cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error {
		kv, err := etcdcluster.Get(ctx, conn, keyspace.CompactionKey)
		count = kv.GetVersion()
		return err
	})
	return count, err
}

// outwaitTimers lets what a fault has left behind meet the timers. Compactions are counted, because
// an apiserver may take many periods to reach a shard again.
func (r *run) outwaitTimers(ctx context.Context) error {
	if r.Compactions == nil {
		return nil
	}
	end := time.Now().Add(periods * Period)
	first := map[string]int64{}
	return r.settle(ctx, "wait for the timers", func(ctx context.Context) (pending error) {
		for _, s := range r.Shards {
			count, err := r.Compactions(ctx, s.Name)
			if _, counted := first[s.Name]; err == nil && !counted {
				first[s.Name] = count
			}
			switch {
			case err != nil:
				pending = err
			case count-first[s.Name] < periods || time.Now().Before(end):
				pending = fmt.Errorf("shard %s was compacted only %d times", s.Name, count-first[s.Name])
			}
		}
		if pending != nil {
			time.Sleep(Period / 8) // the plane needs the processors more
		}
		return pending
	})
}

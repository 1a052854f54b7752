package sidecar

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/router/guard"
)

const (
	// endpointDelay lets every node hear that a pod is not ready, as the pod's preStop hook does.
	endpointDelay = 5 * time.Second
	// unreadyLimit is for kubelet to act on the failing probe.
	unreadyLimit = 2 * time.Minute
	// restartLimit outlasts the five minutes for which kubelet may hold a container back.
	restartLimit = 10 * time.Minute
)

// drainer takes its member out of the shard's Service, and then has kubelet restart etcd's container.
// A Service never ends a connection, and etcd does so only when it stops. The pod keeps its volume,
// also in memory.
type drainer struct {
	member string
	pods   corev1client.PodInterface
	// cluster has every member that the shard can have.
	cluster func() (etcdcluster.Cluster, error)
	drains  atomic.Int32
}

// drained reports whether the readiness probe is to fail.
func (d *drainer) drained() bool { return d.drains.Load() > 0 }

// drain is the member's defrag.Drain.
func (d *drainer) drain(ctx context.Context) (undrain func(), err error) {
	slog.Info("taking the member out of service")
	d.drains.Add(1)
	undrain = func() {
		d.drains.Add(-1)
		slog.Info("putting the member back into service")
	}
	if err = d.leaveService(ctx); err == nil {
		err = d.restartEtcd(ctx)
	}
	if err != nil {
		undrain()
		return nil, err
	}
	return undrain, nil
}

func (d *drainer) leaveService(ctx context.Context) error {
	if err := await(ctx, unreadyLimit, func(ctx context.Context) error {
		pod, err := d.pods.Get(ctx, d.member, metav1.GetOptions{})
		if err == nil && podnet.Ready(pod) {
			return errors.New("kubelet still calls its pod ready")
		}
		return err
	}); err != nil {
		return err
	}
	d.prepareClients(ctx)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(endpointDelay):
		return nil
	}
}

// prepareClients precedes each planned end of the member's etcd. A failure costs a pause, or the requests under way.
func (d *drainer) prepareClients(ctx context.Context) {
	cluster, err := d.cluster()
	if own := observeOne(ctx, cluster, d.member); err == nil && own.Healthy {
		err = cluster.Call(own.Member, func(conn *grpc.ClientConn) error {
			return errors.Join(announceLeaving(ctx, conn, own), etcdcluster.AdvanceCompactionWatch(ctx, pb.NewKVClient(conn), own.DBSize))
		})
	}
	if err != nil {
		slog.Warn("could not prepare the apiservers for the end of this member", "err", err)
	}
}

func announceLeaving(ctx context.Context, conn *grpc.ClientConn, own etcdcluster.MemberState) error {
	if own.Voters == 1 {
		return nil // routers have nowhere else to go
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return guard.AnnounceLeaving(ctx, conn, own.ID)
}

func (d *drainer) restartEtcd(ctx context.Context) error {
	cluster, err := d.cluster()
	if err != nil {
		return err
	}
	if state := cluster.Observe(ctx); !state.HasCopiesBeside(d.member) {
		return fmt.Errorf("the shard cannot spare it: %s", state.Problems())
	}
	former, err := etcdPID()
	if err != nil {
		return err
	}
	if err := syscall.Kill(former, syscall.SIGTERM); err != nil {
		return fmt.Errorf("signal etcd: %w", err)
	}
	return await(ctx, restartLimit, func(ctx context.Context) error {
		if pid, err := etcdPID(); err != nil || pid == former {
			return errors.New("its etcd has not started again")
		}
		if own := observeOne(ctx, cluster, d.member); !own.Healthy {
			return errors.New("after its restart it " + own.Problem)
		}
		return nil
	})
}

func etcdPID() (int, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return 0, err
	}
	for _, process := range processes {
		args, _ := process.CmdLine() // it may have ended
		if slices.Contains(args, "--config-file="+memberpod.ConfigFile) {
			return process.PID, nil
		}
	}
	return 0, errors.New("its etcd does not run")
}

// await returns the last error if try has not succeeded within the limit.
func await(ctx context.Context, limit time.Duration, try func(context.Context) error) (last error) {
	_ = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, limit, true, func(context.Context) (bool, error) {
		last = try(ctx)
		return last == nil, nil
	})
	return last
}

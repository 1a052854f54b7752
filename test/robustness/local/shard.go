package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/history"
)

// Shard is a shard as it was at a moment when it was whole.
type Shard struct {
	Name    string
	Cluster etcdcluster.Cluster
	// Members and State are by ordinal.
	Members []status.Member
	State   etcdcluster.State
	Quota   int64
	// controllers follows the plane's processes, if the shard has their Leases.
	controllers *deaths.Watch
}

// mayStall is for a fault that stops the shard's writes for as long as it takes to heal.
func (s Shard) mayStall() {
	if s.controllers != nil {
		s.controllers.Allow(deaths.LostLeases)
	}
}

// Shard waits until the named shard is whole and has one leader.
func (p Plane) Shard(ctx context.Context, name string) (s Shard, err error) {
	err = robustness.Await(ctx, func(ctx context.Context) (err error) {
		if s, err = p.findShard(ctx, name); err != nil {
			return err
		}
		if s.State = s.Cluster.Observe(ctx); !s.State.AllHealthy() || s.Leader() < 0 {
			return fmt.Errorf("shard %s is not whole, or has no leader: %s", name, s.State.Problems())
		}
		return nil
	})
	return s, err
}

func (p Plane) findShard(ctx context.Context, name string) (s Shard, err error) {
	plane, err := p.status(ctx)
	i := slices.IndexFunc(plane.Shards, func(s status.Shard) bool { return s.Name == name })
	if i < 0 {
		return s, errors.Join(fmt.Errorf("no shard %s", name), err)
	}
	s.Name, s.Members, s.Quota = name, plane.Shards[i].Members, plane.Shards[i].QuotaBytes
	if name == Memory {
		s.controllers = p.Deaths
	}
	exports, err := p.Run(ctx, "local", "env", "--shard", name)
	if err != nil {
		return s, err
	}
	env := func(variable string) string {
		_, rest, _ := strings.Cut(string(exports), "export ETCDCTL_"+variable+"=")
		value, _, _ := strings.Cut(rest, "\n")
		return strings.Trim(value, "'")
	}
	endpoints := strings.Split(env("ENDPOINTS"), ",")
	if len(endpoints) != len(s.Members) {
		return s, fmt.Errorf("shard %s has %d members, but the endpoints %s", name, len(s.Members), endpoints)
	}
	for i, m := range s.Members {
		if m.PID == 0 {
			return s, fmt.Errorf("%s does not run", m.Name)
		}
		s.Cluster.Members = append(s.Cluster.Members, etcdcluster.Member{Name: m.Name, ClientURL: endpoints[i]})
	}
	s.Cluster.TLS, err = etcdcluster.TLSFiles{CA: env("CACERT"), Cert: env("CERT"), Key: env("KEY")}.ClientTLS()
	return s, err
}

// Leader returns the leader's ordinal.
func (s Shard) Leader() int {
	return slices.IndexFunc(s.State, func(m etcdcluster.MemberState) bool { return m.Leader })
}

// Put writes straight to etcd, beside the keys of Kubernetes.
func (s Shard) Put(ctx context.Context, key string, value []byte) error {
	return s.Cluster.Call(s.Cluster.Members[0], func(conn *grpc.ClientConn) error {
		_, err := pb.NewKVClient(conn).Put(ctx, &pb.PutRequest{Key: []byte("robustness/" + key), Value: value})
		return rpctypes.Error(err)
	})
}

// Overwrite writes one key again and again, until it has left that many bytes of history.
func (s Shard) Overwrite(ctx context.Context, bytes int64) error {
	value := make([]byte, 512<<10)
	for ; bytes > 0; bytes -= int64(len(value)) {
		if err := s.Put(ctx, "filler", value); err != nil {
			return err
		}
	}
	return nil
}

// Fill adds history until the shard refuses it for want of space.
func (s Shard) Fill(ctx context.Context) error {
	var err error
	// A write may also fail because a busy machine has an election.
	for range 4 {
		if err = s.Overwrite(ctx, 2*s.Quota); errors.Is(err, rpctypes.ErrNoSpace) {
			return nil
		}
	}
	return errors.Join(errors.New("the shard never raised NOSPACE"), err)
}

func (p Plane) hashes(ctx context.Context, shard string) ([]history.Member, error) {
	s, err := p.Shard(ctx, shard)
	if err != nil {
		return nil, err
	}
	return robustness.Members(ctx, s.Cluster)
}

// compactions reads the directory, because it is asked too often for a call of the CLI each time.
func (p Plane) compactions(ctx context.Context, name string) (int64, error) {
	plane, err := layout.Dir(p.Dir).Load()
	if err != nil {
		return 0, err
	}
	s, err := plane.Shard(name)
	if err != nil {
		return 0, err
	}
	cluster, err := plane.Cluster(s)
	if err != nil {
		return 0, err
	}
	return robustness.Compactions(ctx, cluster)
}

package local

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/internal/router/guard"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

// atRest returns nil if the plane has its Layout, and nothing is left of any other.
func (p Plane) atRest(ctx context.Context, seen []status.Process) error {
	s, err := p.status(ctx)
	if err != nil {
		return err
	}
	shards := p.Layout.shards()
	if status.Moving(s.Move) || len(s.Shards) != len(shards) {
		return fmt.Errorf("the plane has %d shards for %d, and the move %+v", len(s.Shards), len(shards), s.Move)
	}
	err = errors.Join(strayProcesses(s, seen), p.strayFiles(s))
	for _, shard := range shards {
		err = errors.Join(err, p.strayData(ctx, shard))
	}
	return err
}

func strayProcesses(s status.Plane, seen []status.Process) (err error) {
	names := []string{supervisor, apiServer, "kube-controller-manager", "kube-scheduler", router.Name}
	for _, shard := range s.Shards {
		for _, m := range shard.Members {
			names = append(names, m.Name)
		}
	}
	for _, process := range slices.Concat(seen, s.Processes) {
		needed := slices.ContainsFunc(names, func(name string) bool { return pidIn(s, name) == process.PID })
		if !needed && threads.Ended(process.PID) != nil {
			err = errors.Join(err, fmt.Errorf("%s still runs as process %d", process.Name, process.PID))
		}
	}
	return err
}

// strayFiles finds volumes that no member has, and keys that no shard has.
func (p Plane) strayFiles(s status.Plane) error {
	var used []string
	for _, shard := range s.Shards {
		for _, m := range shard.Members {
			used = append(used, filepath.Base(filepath.Dir(m.DataDir)))
		}
	}
	volumes, err := filepath.Glob(filepath.Join(p.Dir, "*", "*", "data"))
	if seeds, _ := filepath.Glob(filepath.Join(p.Dir, "run", "seeds", "*")); len(seeds) > 0 {
		err = errors.Join(err, fmt.Errorf("the seeds %s are left", seeds))
	}
	if len(volumes) != len(used) {
		err = errors.Join(err, fmt.Errorf("the members %s have the volumes %s", used, volumes))
	}
	for _, item := range []string{"peer-signer", "peer-tls", "server-signer", "server-tls", "trust"} {
		if keys, globErr := filepath.Glob(filepath.Join(p.Dir, "pki", "etcd*-"+item)); len(keys) != len(s.Shards) {
			err = errors.Join(err, globErr, fmt.Errorf("%d shards have the keys %s", len(s.Shards), keys))
		}
	}
	return err
}

// strayData finds what only a move under way has, and objects of a kind that is elsewhere.
func (p Plane) strayData(ctx context.Context, want robustness.Shard) error {
	s, err := p.findShard(ctx, want.Name)
	if err != nil {
		return err
	}
	return s.Cluster.Call(s.Cluster.Members[0], func(conn *grpc.ClientConn) error {
		all, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}, KeysOnly: true})
		for _, kv := range all.GetKvs() {
			key := string(kv.Key)
			elsewhere := func(kind traffic.Kind) bool {
				return !contains(want.Kinds, kind) && strings.Contains(key, "/"+kind.String()+"/") && !strings.Contains(key, "/services/endpoints/")
			}
			if strings.HasPrefix(key, guard.Folder+"hold-") || slices.ContainsFunc(Kinds, elsewhere) {
				return fmt.Errorf("shard %s still has %s", want.Name, key)
			}
		}
		return err
	})
}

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
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/robustness"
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
	names := []string{supervisor, apiServer, "kube-controller-manager", "kube-scheduler", "front"}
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

// strayData finds a fence, its users, and objects of a kind that is elsewhere.
func (p Plane) strayData(ctx context.Context, want robustness.Shard) error {
	s, err := p.findShard(ctx, want.Name)
	if err != nil {
		return err
	}
	return s.Cluster.Call(s.Cluster.Members[0], func(conn *grpc.ClientConn) error {
		auth := pb.NewAuthClient(conn)
		fence, fenceErr := auth.AuthStatus(ctx, &pb.AuthStatusRequest{})
		users, usersErr := auth.UserList(ctx, &pb.AuthUserListRequest{})
		roles, rolesErr := auth.RoleList(ctx, &pb.AuthRoleListRequest{})
		all, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}, KeysOnly: true})
		if err := errors.Join(fenceErr, usersErr, rolesErr, err); err != nil {
			return err
		}
		if fence.Enabled || len(users.Users)+len(roles.Roles) > 0 {
			return fmt.Errorf("shard %s has auth=%t, the users %s and the roles %s", want.Name, fence.Enabled, users.Users, roles.Roles)
		}
		for _, kv := range all.Kvs {
			for _, kind := range Kinds {
				if key := string(kv.Key); key == "shardplane/fence" || !contains(want.Kinds, kind) && strings.Contains(key, "/"+kind.String()+"/") {
					return fmt.Errorf("shard %s still has %s", want.Name, key)
				}
			}
		}
		return nil
	})
}

package move

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// This file is the migration of a move that a release without routers began. Its ballot reads as ours,
// and it switches apiservers as a restore does. It is given up, unless it has been committed.

// Inherited is why.
const Inherited = "an earlier release began it"

// authNoteKey is in each cluster whose etcd authentication that release has set up as a fence.
const authNoteKey = "shardplane/fence"

// removeAuthFence leaves a cluster as if it had never had one. Without a root user, no mover of that
// release can raise it again.
func (s *pass) removeAuthFence(ctx context.Context, p record.Place) error {
	return s.with(ctx, p, func(conn *grpc.ClientConn) error {
		if note, err := etcdcluster.Get(ctx, conn, authNoteKey); err != nil || note == nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		var failure error
		done := func(_ any, err error) bool {
			if err = rpctypes.Error(err); !errors.Is(err, rpctypes.ErrUserNotFound) && !errors.Is(err, rpctypes.ErrRoleNotFound) {
				failure = err
			}
			return failure == nil
		}
		auth := pb.NewAuthClient(conn)
		if done(auth.AuthDisable(ctx, &pb.AuthDisableRequest{})) &&
			done(auth.UserDelete(ctx, &pb.AuthUserDeleteRequest{Name: "root"})) &&
			done(auth.UserDelete(ctx, &pb.AuthUserDeleteRequest{Name: "etcd-client"})) &&
			done(auth.RoleDelete(ctx, &pb.AuthRoleDeleteRequest{Role: fmt.Sprint("move-", s.plane.Record.Moves.Layout)})) {
			done(pb.NewKVClient(conn).DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte(authNoteKey)}))
		}
		return failure
	})
}

// cleanUpInherited reports whether it is done.
func (s *pass) cleanUpInherited(ctx context.Context) (done bool, err error) {
	rec := s.plane.Record
	if rec.Move.Committed {
		for _, p := range destinations(rec) {
			err = errors.Join(err, s.removeAuthFence(ctx, p))
		}
	}
	// An old apiserver would tell its watchers that every moved object was deleted.
	left, stopErr := s.StopServers(ctx)
	if err = errors.Join(err, stopErr); rec.Move.Committed && (left != "" || err != nil) {
		s.Waiting = left + " has yet to end"
		return false, err
	}
	for _, source := range remainingSources(rec) {
		if rec.Move.Committed {
			if err := s.handOver(ctx, source); err != nil {
				return false, err
			}
		}
		err = errors.Join(err, s.removeAuthFence(ctx, source.Place))
	}
	return err == nil, err
}

package load

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/stats"
)

const (
	// patience is how long a member has to answer a small request.
	patience = 5 * time.Second
	// stragglers is how long the others have once one has answered.
	stragglers = 500 * time.Millisecond
)

var errSeveralClusters = errors.New("the members belong to different etcd clusters")

// candidate is a member that serves with a quorum.
type candidate struct {
	etcdcluster.Member
	// status is nil where etcd keeps that for its administrator.
	status *pb.StatusResponse
}

func (c candidate) leads() bool {
	return c.status != nil && c.status.Leader == c.status.Header.MemberId
}

// choose returns the member to read: a follower if there is one, to spare the leader.
func choose(ctx context.Context, cluster etcdcluster.Cluster, prefix stats.Prefix) (chosen candidate, _ error) {
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers, errs := make([]candidate, len(cluster.Members)), make([]error, len(cluster.Members))
	var asked sync.WaitGroup
	for i, m := range cluster.Members {
		asked.Go(func() {
			if answers[i], errs[i] = ask(asking, cluster, m, prefix); errs[i] == nil {
				time.AfterFunc(stragglers, cancel)
			}
		})
	}
	asked.Wait()
	var problems []string
	for i, c := range answers {
		switch {
		case errs[i] != nil:
			problems = append(problems, c.Name+": "+explain(ctx, errs[i]))
		case c.status != nil && chosen.status != nil && c.status.Header.ClusterId != chosen.status.Header.ClusterId:
			return candidate{}, fmt.Errorf("%w: %s and %s", errSeveralClusters, chosen.Name, c.Name)
		case chosen.Name == "" || chosen.leads():
			chosen = c
		}
	}
	if chosen.Name == "" {
		return chosen, errors.New(strings.Join(problems, "; "))
	}
	return chosen, nil
}

func ask(ctx context.Context, cluster etcdcluster.Cluster, m etcdcluster.Member, prefix stats.Prefix) (candidate, error) {
	c := candidate{Member: m}
	err := cluster.Call(m, func(conn *grpc.ClientConn) error {
		// etcd checks rights only after it has found its quorum, so a refusal shows that too.
		if _, err := revision(ctx, conn, prefix); err != nil && status.Code(err) != codes.PermissionDenied {
			return err
		}
		c.status, _ = pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
		return nil
	})
	return c, err
}

// revision needs a quorum, because a member that is cut off would report no writes as if there were none.
func revision(ctx context.Context, conn *grpc.ClientConn, prefix stats.Prefix) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	got, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(prefix), CountOnly: true})
	return got.GetHeader().GetRevision(), err
}

// explain returns an error's text without gRPC's framing.
func explain(ctx context.Context, err error) string {
	if cause := context.Cause(ctx); cause != nil {
		return cause.Error()
	}
	text := err.Error()
	if rpc := (interface{ GRPCStatus() *status.Status })(nil); errors.As(err, &rpc) {
		if text = rpc.GRPCStatus().Message(); rpc.GRPCStatus().Code() == codes.DeadlineExceeded {
			return "it does not answer, or has no quorum"
		}
	}
	if _, cause, framed := strings.Cut(text, `connection error: desc = "`); framed {
		text = strings.TrimSuffix(cause, `"`)
	}
	return Printable(strings.TrimPrefix(strings.TrimPrefix(text, "transport: "), "Error while dialing: "))
}

package fence

import (
	"context"
	"encoding/json"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router/guard"
)

const arrivalName = "arrival"

// Destination is an etcd cluster that keys come to. Routers send it nothing until it is opened.
//
// It gets its own copy of the verdict first. So if the Ballot is lost, the destinations can decide.
type Destination struct {
	Conn   *grpc.ClientConn
	Layout int
	Name   string
}

// ErrShut means that the move is being decided without its ballot.
var ErrShut = errors.New("the destination has been shut")

// Open is for a mover that has seen the commit in the ballot. It may be repeated.
func (d Destination) Open(ctx context.Context, cut record.Cut, transfers []keyspace.Transfer) error {
	done, err := txn(ctx, d.Conn, []*pb.Compare{etcdcluster.WrittenAt(keyOf(d.Layout, verdictKey), 0)}, d.opening(cut, transfers)...)
	if err != nil || done.Succeeded {
		return failed("open the destination", err)
	}
	verdict, err := d.verdict(ctx)
	if err == nil && !verdict.Committed {
		return ErrShut
	}
	return err
}

// Force is Open for a commit that the record has. It undoes Shut.
func (d Destination) Force(ctx context.Context, cut record.Cut, transfers []keyspace.Transfer) error {
	_, err := txn(ctx, d.Conn, []*pb.Compare{etcdcluster.WrittenAt(guard.Folder+arrivalName, 0)}, d.opening(cut, transfers)...)
	return failed("open the destination", err)
}

func (d Destination) opening(cut record.Cut, transfers []keyspace.Transfer) []*pb.RequestOp {
	copied := cut[d.Name]
	arrival := &guard.Arrival{Start: copied.Start, End: copied.End}
	for _, t := range transfers {
		if t.To.Name == d.Name {
			origin := guard.Origin{Shard: t.From.Name, Generation: t.From.Generation, Revision: copied.Sources[t.From.Name], Keys: t.Ranges}
			arrival.Origins = append(arrival.Origins, origin)
		}
	}
	verdict := etcdcluster.Put(keyOf(d.Layout, verdictKey), encode(Verdict{Committed: true, Cut: cut}), 0)
	return append(guard.Put(arrivalName, guard.Rule{Arrival: arrival}, 0), verdict)
}

// Shut keeps every mover from opening the destination, unless one has. The verdict says which.
func (d Destination) Shut(ctx context.Context, reason string) (Verdict, error) {
	key := keyOf(d.Layout, verdictKey)
	if _, err := txn(ctx, d.Conn, []*pb.Compare{etcdcluster.WrittenAt(key, 0)}, etcdcluster.Put(key, encode(Verdict{Reason: reason}), 0)); err != nil {
		return Verdict{}, failed("shut the destination", err)
	}
	return d.verdict(ctx)
}

func (d Destination) verdict(ctx context.Context) (v Verdict, _ error) {
	stored, err := etcdcluster.Get(ctx, d.Conn, keyOf(d.Layout, verdictKey))
	if err == nil {
		err = json.Unmarshal(stored.GetValue(), &v)
	}
	return v, failed("read the destination's verdict", err)
}

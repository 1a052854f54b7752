package copier

import (
	"bytes"
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/router/guard"
	"github.com/shardplane/shardplane/internal/router/trail"
)

// arrivalAt returns nil for a shard that no move has filled.
func arrivalAt(ctx context.Context, conn *grpc.ClientConn) (*guard.Arrival, error) {
	state, _, err := guard.Fetch(ctx, conn, 0, callTimeout)
	return state.Arrival, rpctypes.Error(err)
}

// shownReader hands keys out with the revisions that a router shows of them.
type shownReader struct {
	*reader
	notes   *reader
	arrival *guard.Arrival
}

func readAsShown(ctx context.Context, keys cursor, arrival *guard.Arrival) shownReader {
	notes := cursor{conn: keys.conn, rest: trail.NotesOf(keys.rest), revision: keys.revision}
	return shownReader{keys.read(ctx), notes.read(ctx), arrival}
}

func (r shownReader) peek() (*mvccpb.KeyValue, error) {
	kv, err := r.reader.peek()
	if !r.arrival.Copied(kv.GetModRevision()) {
		return kv, err
	}
	note, err := r.notes.peek()
	for ; note != nil && bytes.Compare(trail.Key(note), kv.Key) < 0; note, err = r.notes.peek() {
		r.notes.skip()
	}
	if note != nil && bytes.Equal(trail.Key(note), kv.Key) {
		kv.ModRevision = trail.Original(note, kv.ModRevision)
	}
	return kv, err
}

package copier

import (
	"cmp"
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// etcd limits a page by its keys alone, so their number follows the size of the last page.
const (
	firstPage, largestPage = 16, 2048
	pageBytes              = 4 << 20
	maxPageBytes           = 32 << 20
)

// cursor reads a range a page at a time, as it was at one revision unless that is zero.
//
// etcd counts all that is left of a range for each page, which would make the whole quadratic. So the
// cursor asks only for the keys with the prefix that the last page had in common, and widens that at its end.
type cursor struct {
	conn     *grpc.ClientConn
	rest     keyspace.Range
	revision int64
	keysOnly bool

	limit int64
	// prefix is empty for all the rest. widening is how many bytes it loses next.
	prefix   string
	widening int
	ended    bool
}

// next returns a page, which is empty only at the end.
func (c *cursor) next(ctx context.Context) (page []*mvccpb.KeyValue, err error) {
	for len(page) == 0 && !c.ended && err == nil {
		page, err = c.turn(ctx)
	}
	return page, err
}

func (c *cursor) turn(ctx context.Context) ([]*mvccpb.KeyValue, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.limit = cmp.Or(c.limit, firstPage)
	end := clientv3.GetPrefixRangeEnd(c.prefix)
	if end == keyspace.Edge || c.rest.End != keyspace.Edge && c.rest.End < end {
		end = c.rest.End
	}
	request := &pb.RangeRequest{Key: []byte(c.rest.Start), RangeEnd: []byte(end), Revision: c.revision, Limit: c.limit, KeysOnly: c.keysOnly}
	got, err := pb.NewKVClient(c.conn).Range(ctx, request, grpc.MaxCallRecvMsgSize(maxPageBytes))
	if status.Code(err) == codes.ResourceExhausted && c.limit > firstPage {
		c.limit = firstPage // the values have grown
		return nil, nil
	}
	if err != nil {
		return nil, rpctypes.Error(err)
	}
	if !got.More {
		c.rest.Start, c.ended = end, end == c.rest.End
		c.widening = max(1, 2*c.widening)
		c.prefix = c.prefix[:max(0, len(c.prefix)-c.widening)]
		return got.Kvs, nil
	}
	first, last, bytes := got.Kvs[0].Key, got.Kvs[len(got.Kvs)-1].Key, 1
	for _, kv := range got.Kvs {
		bytes += size(kv)
	}
	shared := 0
	for shared < len(first) && first[shared] == last[shared] {
		shared++
	}
	c.rest.Start, c.prefix, c.widening = string(last)+"\x00", string(first[:shared]), 0
	c.limit = max(1, min(2*c.limit, largestPage, c.limit*pageBytes/int64(bytes)))
	return got.Kvs, nil
}

// reader hands a cursor's keys out one by one, and fetches the next page meanwhile.
type reader struct {
	pages <-chan []*mvccpb.KeyValue
	page  []*mvccpb.KeyValue
	// err may be read once pages is closed.
	err error
}

// read goes on until ctx ends.
func (c *cursor) read(ctx context.Context) *reader {
	pages := make(chan []*mvccpb.KeyValue)
	r := &reader{pages: pages}
	go func() {
		defer close(pages)
		for r.err == nil && !c.ended {
			var page []*mvccpb.KeyValue
			page, r.err = c.next(ctx)
			select {
			case pages <- page:
			case <-ctx.Done():
				r.err = context.Cause(ctx)
			}
		}
	}()
	return r
}

// peek returns the next key, or nil at the end.
func (r *reader) peek() (*mvccpb.KeyValue, error) {
	for len(r.page) == 0 {
		var open bool
		if r.page, open = <-r.pages; !open {
			return nil, r.err
		}
	}
	return r.page[0], nil
}

func (r *reader) skip() { r.page = r.page[1:] }

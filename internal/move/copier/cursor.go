package copier

import (
	"cmp"
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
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

// cursor reads a range as it was at one revision, a page at a time.
type cursor struct {
	kv       pb.KVClient
	rest     keyspace.Range
	revision int64

	page  []*mvccpb.KeyValue
	limit int64
	ended bool
}

// peek returns the next key, or nil at the end.
func (c *cursor) peek(ctx context.Context) (*mvccpb.KeyValue, error) {
	for len(c.page) == 0 {
		if c.ended {
			return nil, nil
		}
		if err := c.turn(ctx); err != nil {
			return nil, err
		}
	}
	return c.page[0], nil
}

func (c *cursor) skip() { c.page = c.page[1:] }

func (c *cursor) turn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.limit = cmp.Or(c.limit, firstPage)
	request := &pb.RangeRequest{Key: []byte(c.rest.Start), RangeEnd: []byte(c.rest.End), Revision: c.revision, Limit: c.limit}
	got, err := c.kv.Range(ctx, request, grpc.MaxCallRecvMsgSize(maxPageBytes))
	if status.Code(err) == codes.ResourceExhausted && c.limit > firstPage {
		c.limit = firstPage // the values have grown
		return nil
	}
	if err != nil {
		return rpctypes.Error(err)
	}
	bytes := 1
	for _, kv := range got.Kvs {
		bytes += size(kv)
	}
	if c.page, c.ended = got.Kvs, !got.More; got.More {
		c.rest.Start = string(got.Kvs[len(got.Kvs)-1].Key) + "\x00"
	}
	c.limit = max(1, min(2*c.limit, largestPage, c.limit*pageBytes/int64(bytes)))
	return nil
}

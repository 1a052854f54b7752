package recorder

import (
	"context"
	"net"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// batchGap lets a busy shard's events gather. To wake for each would cost more than all else that a recorder does.
const batchGap = 10 * time.Millisecond

func batching(dial etcdcluster.Dialer) etcdcluster.Dialer {
	return func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial.Open(ctx, address)
		if err != nil {
			return nil, err
		}
		return &batchingConn{Conn: conn}, nil
	}
}

// batchingConn waits a moment after a read that has taken all there was.
type batchingConn struct {
	net.Conn
	drained time.Time
}

func (c *batchingConn) Read(p []byte) (int, error) {
	time.Sleep(batchGap - time.Since(c.drained))
	n, err := c.Conn.Read(p)
	if n < len(p) {
		c.drained = time.Now()
	}
	return n, err
}

// Package etcdcluster observes and operates on the members of one live etcd cluster.
//
// Every call names a member and opens a connection of its own, which fails at once when the member
// is down. Nothing is retried or redirected, so an answer always speaks for the member that was asked.
package etcdcluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// Member is where one member listens.
type Member struct {
	Name      string `json:"name"`
	ClientURL string `json:"clientURL"`
	PeerURL   string `json:"peerURL"`
}

// Dialer opens a connection to host:port.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

// Open dials. d may be nil, where host names resolve.
func (d Dialer) Open(ctx context.Context, address string) (net.Conn, error) {
	if d == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	return d(ctx, address)
}

// Cluster is a way to reach the members that a shard should have.
type Cluster struct {
	Members []Member
	// TLS is nil only for someone else's etcd that serves plain HTTP.
	TLS *tls.Config
	// Dial is optional. It serves callers for whom the members' host names do not resolve.
	Dial Dialer
}

// Call runs use with a connection to m.
func (c Cluster) Call(m Member, use func(*grpc.ClientConn) error, more ...grpc.DialOption) error {
	conn, err := c.Connect(m, more...)
	if err != nil {
		return err
	}
	return errors.Join(use(conn), conn.Close())
}

// Member returns the named one.
func (c Cluster) Member(name string) Member { return c.Absent().Member(name).Member }

// Connect returns a connection to m, which the caller must close.
func (c Cluster) Connect(m Member, more ...grpc.DialOption) (*grpc.ClientConn, error) {
	u, err := url.Parse(m.ClientURL)
	if err != nil {
		return nil, err
	}
	transport := credentials.NewTLS(c.TLS)
	if c.TLS == nil && u.Scheme == "http" {
		transport = insecure.NewCredentials()
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport), grpc.WithNoProxy(),
		// A long call must not outlast a member that freezes during it.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 15 * time.Second, Timeout: 15 * time.Second})}
	if c.Dial != nil {
		options = append(options, grpc.WithContextDialer(c.Dial))
	}
	return grpc.NewClient("passthrough:///"+u.Host, append(options, more...)...)
}

// Reach returns a connection to the first member that answers with a quorum, if that is the wanted shard's.
func (c Cluster) Reach(ctx context.Context, want *record.Identity) (*grpc.ClientConn, error) {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	type answer struct {
		conn *grpc.ClientConn
		err  error
	}
	answers := make(chan answer, len(c.Members))
	for _, m := range c.Members {
		go func() {
			conn, err := c.Connect(m)
			if err != nil {
				answers <- answer{err: err}
				return
			}
			found, err := ReadIdentity(ctx, conn)
			if err != nil {
				err = fmt.Errorf("%s does not serve: %s", m.Name, Explain(err))
			} else if want != nil {
				err = want.Check(found)
			}
			answers <- answer{conn, err}
		}()
	}
	var first *grpc.ClientConn
	var failure error
	for range c.Members {
		a := <-answers
		if failure = cmp.Or(failure, a.err); a.err == nil && first == nil {
			first = a.conn
			cancel()
		} else if a.conn != nil {
			_ = a.conn.Close() // its one request has ended
		}
	}
	if first == nil {
		return nil, failure
	}
	return first, nil
}

// identity reads what the cluster says that it is, through m and with a quorum. It is nil for a
// cluster that Shardplane did not found.
func (c Cluster) identity(ctx context.Context, m Member) (id *record.Identity, err error) {
	err = c.Call(m, func(conn *grpc.ClientConn) error {
		id, err = ReadIdentity(ctx, conn)
		return err
	})
	return id, err
}

// ReadIdentity reads what an etcd says that it is, with a quorum. It is nil for one that Shardplane did not found.
func ReadIdentity(ctx context.Context, conn *grpc.ClientConn) (*record.Identity, error) {
	resp, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(record.IdentityKey)})
	if err != nil || len(resp.Kvs) == 0 {
		return nil, err
	}
	var id record.Identity
	if err := json.Unmarshal(resp.Kvs[0].Value, &id); err != nil {
		return nil, fmt.Errorf("key %s is damaged: %w", record.IdentityKey, err)
	}
	return &id, nil
}

// MoveLeader hands leadership from the leader to another member, and returns once that one leads.
func (c Cluster) MoveLeader(ctx context.Context, from, to MemberState) error {
	ctx, cancel := context.WithTimeout(ctx, 3*observeTimeout)
	defer cancel()
	return c.Call(from.Member, func(conn *grpc.ClientConn) error {
		if _, err := pb.NewMaintenanceClient(conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: to.ID}); err != nil {
			return fmt.Errorf("move leadership from %s to %s: %w", from.Name, to.Name, err)
		}
		return nil
	})
}

// Defragment rewrites m's database. The member answers nothing else until it is done.
func (c Cluster) Defragment(ctx context.Context, m Member) error {
	return c.Call(m, func(conn *grpc.ClientConn) error {
		if _, err := pb.NewMaintenanceClient(conn).Defragment(ctx, &pb.DefragmentRequest{}); err != nil {
			return fmt.Errorf("defragment %s: %w", m.Name, err)
		}
		return nil
	})
}

// Explain returns an error's text without gRPC's framing.
func Explain(err error) string {
	var rpc interface{ GRPCStatus() *status.Status }
	if errors.As(err, &rpc) {
		return rpc.GRPCStatus().Message()
	}
	return err.Error()
}

// Package fence keeps kube-apiserver from some keys of a live etcd, and decides whether that is for good.
//
// The fence is etcd's authentication, which etcd orders against every write. It is off, and has no
// users, except during a move. A source's fence is raised only under a Ticket, and is lifted only
// once the Ballot shows that no commit can follow.
package fence

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

const (
	// The common names of the client certificates.
	rootUser, apiServerUser = "root", "etcd-client"
	// rootPassword is no secret: whoever can connect has a certificate, which outside a move allows everything.
	rootPassword = "shardplane"
	// noteKey is written before anything else and deleted last, so a cluster without it has no fence.
	noteKey = "shardplane/fence"
)

// note says which move a cluster is part of.
type note struct {
	Layout int `json:"layout"`
	// Arbiter is the generation of the default shard that has the ballot. It is zero at a destination.
	Arbiter int `json:"arbiter,omitempty"`
}

// Fence is that of one etcd cluster, in the move to one layout.
type Fence struct {
	Conn   *grpc.ClientConn
	Layout int
}

func (f Fence) auth() pb.AuthClient { return pb.NewAuthClient(f.Conn) }
func (f Fence) role() string        { return fmt.Sprint("move-", f.Layout) }

// Prepare readies a source's fence around the keys that leave. It is done long before the pause,
// because a change of roles under a fence would fail writes of other kinds.
func (f Fence) Prepare(ctx context.Context, arbiter int, leaving keyspace.Ranges) error {
	return f.define(ctx, note{f.Layout, arbiter}, authpb.READWRITE, leaving.Others())
}

// Protect lets apiservers only read a destination, until Open.
func (f Fence) Protect(ctx context.Context) error {
	if err := f.define(ctx, note{Layout: f.Layout}, authpb.READ, keyspace.Ranges{}.Others()); err != nil {
		return err
	}
	return f.enable(ctx)
}

// Open lets apiservers write to a destination. It is for after the commit.
func (f Fence) Open(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if ours, err := f.noted(ctx); err != nil || !ours {
		return err
	}
	_, err := f.auth().AuthDisable(ctx, &pb.AuthDisableRequest{})
	return failed("open the destination", err)
}

func (f Fence) define(ctx context.Context, n note, access authpb.Permission_Type, allowed keyspace.Ranges) error {
	ctx, cancel := context.WithTimeout(ctx, 6*callTimeout)
	defer cancel()
	if _, err := pb.NewKVClient(f.Conn).Put(ctx, &pb.PutRequest{Key: []byte(noteKey), Value: encode(n)}); err != nil {
		return failed("note the move", err)
	}
	auth := f.auth()
	// The role is given last, so a user that has it, and no other, needs nothing more.
	if user, _ := auth.UserGet(ctx, &pb.AuthUserGetRequest{Name: apiServerUser}); slices.Equal(user.GetRoles(), []string{f.role()}) {
		return nil
	}
	var s steps
	s.do(auth.UserAdd(ctx, &pb.AuthUserAddRequest{Name: rootUser, Password: rootPassword}))
	s.do(auth.UserGrantRole(ctx, &pb.AuthUserGrantRoleRequest{User: rootUser, Role: rootUser}))
	s.do(auth.RoleAdd(ctx, &pb.AuthRoleAddRequest{Name: f.role()}))
	for _, r := range allowed {
		permission := &authpb.Permission{PermType: access, Key: []byte(r.Start), RangeEnd: []byte(r.End)}
		s.do(auth.RoleGrantPermission(ctx, &pb.AuthRoleGrantPermissionRequest{Name: f.role(), Perm: permission}))
	}
	s.do(auth.UserDelete(ctx, &pb.AuthUserDeleteRequest{Name: apiServerUser}))
	s.do(auth.UserAdd(ctx, &pb.AuthUserAddRequest{Name: apiServerUser, Options: &authpb.UserAddOptions{NoPassword: true}}))
	if s.err == nil {
		s.do(auth.UserGrantRole(ctx, &pb.AuthUserGrantRoleRequest{User: apiServerUser, Role: f.role()}))
	}
	return failed("define etcd's users", s.err)
}

// steps keeps the first failure of requests that are safe in any order. What was done before is none.
type steps struct{ err error }

func (s *steps) do(_ proto.Message, err error) {
	done := []error{rpctypes.ErrUserAlreadyExist, rpctypes.ErrRoleAlreadyExist, rpctypes.ErrUserNotFound, rpctypes.ErrRoleNotFound}
	if !slices.Contains(done, rpctypes.Error(err)) {
		s.err = cmp.Or(s.err, err)
	}
}

func (f Fence) enable(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := f.auth().AuthEnable(ctx, &pb.AuthEnableRequest{})
	return failed("raise the fence", err)
}

func (f Fence) status(ctx context.Context) (*pb.AuthStatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status, err := f.auth().AuthStatus(ctx, &pb.AuthStatusRequest{})
	return status, failed("look at the fence", err)
}

// Raise denies apiservers the keys that leave, for reading too. The caller must have a Ticket.
// intact returns nil for as long as the fence has stood without a break.
func (f Fence) Raise(ctx context.Context) (intact func(context.Context) error, _ error) {
	before, err := f.status(ctx)
	if err != nil {
		return nil, err
	}
	// Whoever found that one before our ticket may be about to lift it.
	if before.Enabled {
		return nil, errors.New("an earlier fence still stands")
	}
	return func(ctx context.Context) error {
		now, err := f.status(ctx)
		if err == nil && (!now.Enabled || now.AuthRevision != before.AuthRevision) {
			return errors.New("the fence was lifted or changed")
		}
		return err
	}, f.enable(ctx)
}

// Lift takes a source's fence down, unless the ballot holds it. It reports whether it did.
func (f Fence) Lift(ctx context.Context, ballot Ballot) (lifted bool, _ error) {
	return f.liftUnless(ctx, func(ctx context.Context) (bool, error) {
		state, err := ballot.Read(ctx)
		return state.Holds(), err
	})
}

// liftUnless acts by a token, which ends with the fence that it was issued under. So a caller that
// stalls after its read cannot lift a later fence.
func (f Fence) liftUnless(ctx context.Context, holds func(context.Context) (bool, error)) (lifted bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	session, err := f.auth().Authenticate(ctx, &pb.AuthenticateRequest{Name: rootUser, Password: rootPassword})
	if errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return false, nil
	}
	if err != nil {
		return false, failed("lift the fence", err)
	}
	if held, err := holds(ctx); err != nil || held {
		return false, err
	}
	_, err = f.auth().AuthDisable(metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, session.Token), &pb.AuthDisableRequest{})
	return err == nil, failed("lift the fence", err)
}

func readNote(ctx context.Context, conn *grpc.ClientConn) (n note, _ error) {
	stored, err := etcdcluster.Get(ctx, conn, noteKey)
	if stored != nil {
		err = json.Unmarshal(stored.Value, &n)
	}
	return n, failed("read "+noteKey, err)
}

func (f Fence) noted(ctx context.Context) (bool, error) {
	n, err := readNote(ctx, f.Conn)
	return n.Layout == f.Layout, err
}

// Remove leaves a cluster as if it had never had the fence. Without a root user, no mover that wakes
// late can raise it again. The move must have been given up, or every old apiserver be gone.
func (f Fence) Remove(ctx context.Context) error {
	if ours, err := f.noted(ctx); err != nil || !ours {
		return err
	}
	if _, err := f.liftUnless(ctx, func(ctx context.Context) (bool, error) {
		ours, err := f.noted(ctx)
		return !ours, err
	}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	// etcd refuses the first under a fence, and the others would then lock every kind out.
	var s steps
	if s.do(f.auth().UserDelete(ctx, &pb.AuthUserDeleteRequest{Name: rootUser})); s.err == nil {
		s.do(f.auth().UserDelete(ctx, &pb.AuthUserDeleteRequest{Name: apiServerUser}))
		s.do(f.auth().RoleDelete(ctx, &pb.AuthRoleDeleteRequest{Role: f.role()}))
	}
	if s.err == nil {
		s.do(pb.NewKVClient(f.Conn).DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte(noteKey)}))
	}
	return failed("remove the fence", s.err)
}

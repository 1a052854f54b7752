package router

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/router/trail"
)

// This file shows clients the revisions that keys had before a mover wrote them. See package trail.

// copiedKey is a key in an answer whose revision is the mover's. show puts a lower one in its place.
type copiedKey struct {
	key      string
	revision int64
	show     func(int64)
}

// showOriginals reads the notes of all the keys at once, as they were at a revision no later than the answer's.
// They may have been deleted since, by a touch or by the next move.
func (l *link) showOriginals(ctx context.Context, copies []copiedKey, at int64) error {
	if len(copies) == 0 {
		return nil
	}
	slices.SortFunc(copies, func(a, b copiedKey) int { return strings.Compare(a.key, b.key) })
	span := trail.NotesOf(keyspace.Range{Start: copies[0].key, End: keyspace.Key(copies[len(copies)-1].key).End})
	request := &pb.RangeRequest{Key: []byte(span.Start), RangeEnd: []byte(span.End), Revision: at}
	notes, err := l.kv.Range(ctx, request)
	if errors.Is(err, rpctypes.ErrGRPCCompacted) {
		request.Revision = 0
		notes, err = l.kv.Range(ctx, request)
	}
	for _, note := range notes.GetKvs() {
		byKey := func(c copiedKey, key string) int { return strings.Compare(c.key, key) }
		if i, found := slices.BinarySearchFunc(copies, string(trail.Key(note)), byKey); found {
			copies[i].show(trail.Original(note, copies[i].revision))
		}
	}
	return err
}

func (u *upstream) copiesAmong(kvs []*mvccpb.KeyValue) (copies []copiedKey) {
	for _, kv := range kvs {
		if u.arrival.Load().Copied(kv.ModRevision) {
			copies = append(copies, copiedKey{string(kv.Key), kv.ModRevision, func(revision int64) { kv.ModRevision = revision }})
		}
	}
	return copies
}

// showOriginals takes a list whose keys are at the end of path.
func (q query) showOriginals(ctx context.Context, list *encoded, path []protowire.Number) error {
	a := q.shard.arrival.Load()
	if a == nil {
		return nil
	}
	copies, err := list.copies(path, a.Copied)
	if err != nil {
		return err
	}
	defer list.amend()
	return q.link.showOriginals(ctx, copies, cmp.Or(q.request.Revision, max(q.reached, a.End)))
}

// swapOriginal is swap for a client that may expect a key's original revision.
func (u *upstream) swapOriginal(ctx context.Context, s swap) (*pb.TxnResponse, error) {
	answer, err := u.swap(ctx, s.key, s)
	if err != nil || answer.Succeeded || len(answer.Responses) == 0 {
		return answer, err
	}
	found := answer.Responses[0].GetResponseRange().GetKvs()
	copies := u.copiesAmong(found)
	if len(copies) == 0 {
		return answer, nil
	}
	show := func(ctx context.Context, v *view) error {
		return v.link.showOriginals(ctx, copies, answer.Header.Revision)
	}
	if err := u.repeatable(ctx, s.key, show); err != nil {
		return nil, err
	}
	if !proto.Equal(s.Compare[0], etcdcluster.WrittenAt(string(s.key), found[0].ModRevision)) {
		return answer, nil
	}
	// If this fails too, a client has written the key, and its revision is then no copy's.
	s.TxnRequest = &pb.TxnRequest{Compare: []*pb.Compare{etcdcluster.WrittenAt(string(s.key), copies[0].revision)}, Success: s.Success, Failure: s.Failure}
	return u.swap(ctx, s.key, s)
}

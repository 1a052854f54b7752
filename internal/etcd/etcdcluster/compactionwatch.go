package etcdcluster

import (
	"bytes"
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// maxRewrites is one for each member. The apiserver takes each for another's compaction and leaves out
// its next one, so with no limit, members that keep stopping would keep it from ever compacting.
const maxRewrites = 3

// AdvanceCompactionWatch precedes the end of the connections to a member of that size. kube-apiserver resumes
// its watch of keyspace.CompactionKey at the key's last change, minutes ago, and the next member then holds up
// every write while it reads all that was written since. So this writes the key again, with the value that it has.
func AdvanceCompactionWatch(ctx context.Context, kv pb.KVClient, dbSize int64) error {
	if dbSize <= maxScanBytes {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if spent, err := rewritesSpent(ctx, kv); spent || err != nil {
		return err
	}
	_, err := kv.Put(ctx, &pb.PutRequest{Key: []byte(keyspace.CompactionKey), IgnoreValue: true})
	return err
}

// rewritesSpent reports whether the key's last maxRewrites writes have all left its value as it was.
func rewritesSpent(ctx context.Context, kv pb.KVClient) (bool, error) {
	var newest []byte
	read := &pb.RangeRequest{Key: []byte(keyspace.CompactionKey), Serializable: true}
	for range maxRewrites + 1 {
		got, err := kv.Range(ctx, read)
		switch {
		case errors.Is(rpctypes.Error(err), rpctypes.ErrCompacted):
			return false, nil
		case err != nil || len(got.Kvs) == 0:
			return false, err
		case newest == nil:
			newest = got.Kvs[0].Value
		case !bytes.Equal(got.Kvs[0].Value, newest):
			return false, nil
		}
		read.Revision = got.Kvs[0].ModRevision - 1
	}
	return true, nil
}

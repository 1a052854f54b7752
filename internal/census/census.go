// Package census tells what a live etcd holds of each Kubernetes kind. It only reads.
package census

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcdcluster"
	"github.com/shardplane/shardplane/support/shard"
)

const (
	// A kind's size is worked out from its first keys, up to this many and this much.
	sampleKeys, sampleBytes = 2000, 32 << 20
	// page is small because a value may have 1.5 MiB.
	page = 16
	// maxKinds bounds the work where keys are not Kubernetes'.
	maxKinds = 2000
	timeout  = 2 * time.Minute
)

// Kind is the live keys of one resource, or of one folder outside the prefix.
type Kind struct {
	Name           string
	Objects, Bytes int64
}

// Kinds is a census, the largest kind first.
type Kinds []Kind

// Largest names the first n in a line.
func (all Kinds) Largest(n int) string {
	var parts []string
	for _, k := range all[:min(n, len(all))] {
		parts = append(parts, fmt.Sprintf("%s (%s in %s)", k.Name, humanize.IBytes(uint64(k.Bytes)), english.Plural(int(k.Objects), "object", "")))
	}
	return strings.Join(parts, ", ")
}

// Take counts the keys in one member's copy. prefix is kube-apiserver's.
func Take(ctx context.Context, cluster etcdcluster.Cluster, m etcdcluster.Member, prefix string) (kinds Kinds, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = cluster.Call(m, func(conn *grpc.ClientConn) error {
		read := func(from, to string, limit int64) (*pb.RangeResponse, error) {
			request := &pb.RangeRequest{Key: []byte(from), RangeEnd: []byte(to), Limit: limit, Serializable: true}
			return pb.NewKVClient(conn).Range(ctx, request, grpc.MaxCallRecvMsgSize(2*sampleBytes))
		}
		for from := "\x00"; len(kinds) < maxKinds; {
			next, err := read(from, "\x00", 1)
			if err != nil || len(next.Kvs) == 0 {
				return err
			}
			first := string(next.Kvs[0].Key)
			name, end := kindOf(first, "/"+strings.Trim(prefix, "/")+"/")
			kind, err := measure(read, first, end)
			if err != nil {
				return err
			}
			kind.Name = name
			kinds, from = append(kinds, kind), end
		}
		return nil
	})
	slices.SortStableFunc(kinds, func(a, b Kind) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return kinds, err
}

func measure(read func(from, to string, limit int64) (*pb.RangeResponse, error), from, to string) (kind Kind, _ error) {
	var sampled int64
	for more := true; more && sampled < sampleKeys && kind.Bytes < sampleBytes; {
		got, err := read(from, to, page)
		if err != nil {
			return kind, err
		}
		kind.Objects, more = max(kind.Objects, got.Count), got.More
		for _, kv := range got.Kvs {
			sampled, kind.Bytes, from = sampled+1, kind.Bytes+int64(len(kv.Key)+len(kv.Value)), string(kv.Key)+"\x00"
		}
	}
	kind.Bytes = kind.Bytes * kind.Objects / max(1, sampled)
	return kind, nil
}

// kindOf names a key's kind, and returns the end of that kind's keys.
func kindOf(key, prefix string) (name, end string) {
	rest, inside := strings.CutPrefix(key, prefix)
	if !inside {
		prefix = key[:len(key)-len(strings.TrimLeft(key, "/"))]
		rest = key[len(prefix):]
	}
	for _, k := range shard.Kinds() {
		if inside && strings.HasPrefix(rest, k.Prefix+"/") {
			return strings.TrimSuffix(k.Resource+"."+k.APIGroup, "."), clientv3.GetPrefixRangeEnd(prefix + k.Prefix + "/")
		}
	}
	parts := strings.SplitN(rest, "/", 3)
	switch {
	case len(parts) == 1:
		return fmt.Sprintf("the key %.60q", key), key + "\x00"
	case inside && len(parts) == 3 && strings.Contains(parts[0], "."):
		return parts[1] + "." + parts[0], clientv3.GetPrefixRangeEnd(prefix + parts[0] + "/" + parts[1] + "/")
	}
	folder := prefix + parts[0] + "/"
	return fmt.Sprintf("keys under %.60q", folder), clientv3.GetPrefixRangeEnd(folder)
}

// Package stats tells what a live etcd holds of each Kubernetes kind. It only reads.
package stats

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
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

const (
	// MaxKinds bounds the work and the memory where keys are not Kubernetes'.
	MaxKinds = 5000
	timeout  = 2 * time.Minute
)

// Kind is the live keys of one resource, or of one folder that is none.
type Kind struct {
	// Name is safe to print: it is a DNS name, or else quotes what it takes from a key.
	Name           string
	Class          Class
	Objects, Bytes int64
	// Estimated is true when Bytes comes from a sample of the objects.
	Estimated bool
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

// Take counts all keys in one member's copy. prefix is kube-apiserver's.
func Take(ctx context.Context, cluster etcdcluster.Cluster, m etcdcluster.Member, prefix string) (kinds Kinds, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = cluster.Call(m, func(conn *grpc.ClientConn) error {
		kinds, err = take(ctx, reader{pb.NewKVClient(conn)}, PrefixOf(prefix), span{"\x00", "\x00"}, 1)
		return err
	})
	return kinds, err
}

// Within counts the keys below the prefix, and needs no right to any other. It sizes up to
// parallel kinds at once, which helps on a slow link.
func Within(ctx context.Context, kv pb.KVClient, prefix Prefix, parallel int) (Kinds, error) {
	return take(ctx, reader{kv}, prefix, below(string(prefix)), parallel)
}

func take(ctx context.Context, r reader, prefix Prefix, rest span, parallel int) (Kinds, error) {
	var found []*Kind
	sizing, ctx := errgroup.WithContext(ctx)
	sizing.SetLimit(parallel + 1)
	sizing.Go(func() error {
		for len(found) < MaxKinds {
			first, exists, err := r.first(ctx, rest)
			if err != nil || !exists {
				return err
			}
			kind, end := prefix.locate(first)
			found, rest.from = append(found, &kind), end
			sizing.Go(func() error { return r.size(ctx, span{first, end}, &kind) })
		}
		return nil
	})
	if err := sizing.Wait(); err != nil {
		return nil, err
	}
	kinds := make(Kinds, len(found))
	for i, kind := range found {
		kinds[i] = *kind
	}
	slices.SortStableFunc(kinds, func(a, b Kind) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return kinds, nil
}

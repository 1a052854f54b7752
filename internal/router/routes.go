package router

import (
	"slices"
	"sort"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// routes cover every key once, in order.
type routes []route

type route struct {
	keyspace.Range
	shard *upstream
}

func newRoutes(prefix string, shards []*upstream) (all routes) {
	var layout record.Layout
	for _, u := range shards {
		layout.Places = append(layout.Places, record.Place{Name: u.Name, Kinds: u.Kinds})
	}
	add := func(u *upstream, keys keyspace.Ranges) {
		for _, r := range keys {
			all = append(all, route{r, u})
		}
	}
	held := map[string][]keyspace.Range{}
	for _, kind := range keyspace.Kinds(prefix, layout) {
		name := layout.Of(kind.Name).Name
		held[name] = append(held[name], kind.Keys...)
	}
	var elsewhere []keyspace.Range
	for _, u := range shards[1:] {
		add(u, keyspace.Union(held[u.Name]...))
		elsewhere = slices.Concat(elsewhere, held[u.Name])
	}
	add(shards[0], keyspace.Union(elsewhere...).Others())
	sort.Slice(all, func(i, j int) bool { return all[i].Start < all[j].Start })
	return all
}

// owner returns the shard of a key, or of the range from it to end. No shard could answer for a range that two share.
func (all routes) owner(key, end []byte) (*upstream, error) {
	r := all[max(0, sort.Search(len(all), func(i int) bool { return all[i].Start > string(key) })-1)]
	if len(end) > 0 && r.End != keyspace.Edge && (string(end) == keyspace.Edge || string(end) > r.End) {
		return nil, status.Errorf(codes.InvalidArgument, "router: the keys from %q to %q lie in more than one shard", key, end)
	}
	return r.shard, nil
}

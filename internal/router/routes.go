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

// newRoutes takes the upstream of each of the shards.
func newRoutes(prefix string, shards []Shard, upstreams []*upstream) (all routes) {
	var layout record.Layout
	for _, s := range shards {
		layout.Places = append(layout.Places, record.Place{Name: s.Name, Kinds: s.Kinds})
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
	for _, u := range upstreams[1:] {
		add(u, keyspace.Union(held[u.name]...))
		elsewhere = slices.Concat(elsewhere, held[u.name])
	}
	add(upstreams[0], keyspace.Union(elsewhere...).Others())
	sort.Slice(all, func(i, j int) bool { return all[i].Start < all[j].Start })
	return all
}

func (all routes) of(key []byte) route {
	return all[max(0, sort.Search(len(all), func(i int) bool { return all[i].Start > string(key) })-1)]
}

// check refuses a range that two shards share, as neither could answer for it.
func (all routes) check(key, end []byte) error {
	if r := all.of(key); len(end) > 0 && r.End != keyspace.Edge && (string(end) == keyspace.Edge || string(end) > r.End) {
		return status.Errorf(codes.InvalidArgument, "router: the keys from %q to %q lie in more than one shard", key, end)
	}
	return nil
}

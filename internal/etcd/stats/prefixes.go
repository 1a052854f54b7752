package stats

import (
	"context"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// These bound the search for prefixes, which goes through the shallowest folders first.
const maxDepth, maxEntries, maxLooks = 4, 100, 400

// Prefixes returns the prefixes under which an etcd stores Kubernetes, in order. A user who may
// not list all keys finds only the usual ones.
func Prefixes(ctx context.Context, kv pb.KVClient) ([]Prefix, error) {
	s := search{reader: reader{kv}, queue: []Prefix{"/registry/", "/kubernetes.io/", "/"}}
	for i := 0; i < len(s.queue) && s.looks < maxLooks; i++ {
		if err := s.visit(ctx, s.queue[i]); err != nil && status.Code(err) != codes.PermissionDenied {
			return nil, err
		}
	}
	if len(s.certain) > 0 {
		return slices.Sorted(slices.Values(s.certain)), nil
	}
	return slices.Sorted(slices.Values(s.likely)), nil
}

type search struct {
	reader
	queue []Prefix
	looks int
	// A certain prefix has the namespace that every cluster has. A likely one has the folder of
	// some built-in kind, as an etcd for Events alone has.
	certain, likely []Prefix
}

func (s *search) visit(ctx context.Context, folder Prefix) error {
	s.looks++
	if n, err := s.count(ctx, span{from: string(folder) + "namespaces/default"}); err != nil || n > 0 {
		if n > 0 {
			s.certain = append(s.certain, folder)
		}
		return err
	}
	rest := below(string(folder))
	for range maxEntries {
		s.looks++
		key, exists, err := s.first(ctx, rest)
		if err != nil || !exists {
			return err
		}
		covered := slices.ContainsFunc(s.likely, func(p Prefix) bool { return strings.HasPrefix(string(folder), string(p)) })
		if !covered && folder.KindOf(key).Class == Routable {
			s.likely = append(s.likely, folder)
		}
		name, _, isFolder := strings.Cut(key[len(folder):], "/")
		if rest.from = key + "\x00"; !isFolder {
			continue
		}
		child := folder + Prefix(name) + "/"
		rest.from = below(string(child)).to
		if strings.Count(string(folder), "/") <= maxDepth && !slices.Contains(s.queue, child) {
			s.queue = append(s.queue, child)
		}
	}
	return nil
}

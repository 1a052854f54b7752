package stats

import (
	"cmp"
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

const (
	// A kind within both of these is read whole, in pages that are small because a value may have 1.5 MiB.
	exactKeys, exactBytes, pageKeys = 1000, 16 << 20, 16
	// A larger kind is sampled in about this many places, of this many keys each.
	maxProbes, probeKeys = 400, 2
	// sampleBytes ends the sampling of large objects earlier.
	sampleBytes = 128 << 20
)

// stretch is a run of a kind's keys, of which the first have been read.
type stretch struct {
	// rest begins after the last key that was read.
	rest                span
	read, bytes, unread int64
}

func (s *stretch) mean() int64 { return s.bytes / max(1, s.read) }

// advance takes in the first of the n keys that remain.
func (s *stretch) advance(kvs []*mvccpb.KeyValue, n int64) {
	kvs = kvs[:min(int64(len(kvs)), n)]
	for _, kv := range kvs {
		s.read, s.bytes, s.rest.from = s.read+1, s.bytes+int64(len(kv.Key)+len(kv.Value)), string(kv.Key)+"\x00"
	}
	s.unread = n - int64(len(kvs))
}

// size fills in a kind's objects and bytes. Objects in different namespaces can differ a
// thousandfold, so a large kind is cut into stretches, each of which speaks only for itself.
func (r reader) size(ctx context.Context, keys span, kind *Kind) error {
	whole := &stretch{rest: keys}
	for more := true; more; more = whole.unread > 0 && whole.read+whole.unread <= exactKeys && whole.bytes < exactBytes {
		got, err := r.get(ctx, whole.rest, &pb.RangeRequest{Limit: pageKeys})
		if err != nil {
			return err
		}
		whole.advance(got.Kvs, got.Count)
	}
	for stretches, probed := []*stretch{whole}, 0; ; {
		var sampled int64
		kind.Objects, kind.Bytes, kind.Estimated = 0, 0, false
		for _, s := range stretches {
			kind.Objects += s.read + s.unread
			kind.Bytes += s.bytes + s.unread*s.mean()
			kind.Estimated, sampled = kind.Estimated || s.unread > 0, sampled+s.bytes
		}
		if !kind.Estimated || probed >= maxProbes || sampled >= sampleBytes {
			return nil
		}
		// A stretch is in doubt if it has many unread keys, or seems to have many unread bytes.
		doubt := func(s *stretch) int64 { return s.unread * (s.mean() + kind.Bytes/kind.Objects) }
		next := slices.MaxFunc(stretches, func(a, b *stretch) int { return cmp.Compare(doubt(a), doubt(b)) })
		probes, err := r.bisect(ctx, next)
		if err != nil {
			return err
		}
		stretches, probed = append(stretches, next.split(probes)...), probed+len(probes)
	}
}

// probe is the number of a stretch's keys from a cut on, and the first of them.
type probe struct {
	cut string
	*pb.RangeResponse
}

// bisect searches for the middle of a stretch by counting, as etcd cannot seek to the nth key.
// Each step samples another place.
func (r reader) bisect(ctx context.Context, s *stretch) (probes []probe, _ error) {
	for cuts := s.rest.cuts(); len(cuts) > 0; {
		middle := len(cuts) / 2
		got, err := r.get(ctx, span{cuts[middle], s.rest.to}, &pb.RangeRequest{Limit: probeKeys})
		if err != nil {
			return nil, err
		}
		probes = append(probes, probe{cuts[middle], got})
		switch {
		case 3*got.Count > 2*s.unread:
			cuts = cuts[middle+1:]
		case 3*got.Count < s.unread:
			cuts = cuts[:middle]
		default:
			return probes, nil
		}
	}
	return probes, nil
}

// split gives the keys from each probe on to a stretch of their own.
func (s *stretch) split(probes []probe) (parts []*stretch) {
	slices.SortFunc(probes, func(a, b probe) int { return cmp.Compare(b.cut, a.cut) })
	var given int64
	for _, p := range probes {
		if p.Count > given {
			part := &stretch{rest: span{p.cut, s.rest.to}}
			part.advance(p.Kvs, p.Count-given)
			parts, s.rest.to, given = append(parts, part), p.cut, p.Count
		}
	}
	if s.unread = max(0, s.unread-given); probes[len(probes)-1].cut == s.rest.from {
		s.unread = 0 // they were deleted meanwhile
	}
	return parts
}

// cuts lists, in order, the span's first key and where later ones can part from it.
func (s span) cuts() []string {
	const alphabet = "-./0123456789:abcdefghijklmnopqrstuvwxyz"
	cuts := []string{s.from}
	for length := min(len(s.from), 512) - 1; length >= 0; length-- {
		for _, next := range alphabet {
			if cut := s.from[:length] + string(next); s.from < cut && cut < s.to {
				cuts = append(cuts, cut)
			}
		}
	}
	return cuts
}

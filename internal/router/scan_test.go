package router

import (
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// inPieces leaves data where it is, as gRPC does with the frames of an answer.
func inPieces(data []byte, size int) *encoded {
	e := new(encoded)
	for piece := range slices.Chunk(data, size) {
		e.buffers = append(e.buffers, mem.SliceBuffer(piece))
	}
	return e
}

func odd(revision int64) bool { return revision > 0 && revision%2 == 1 }

func TestRevisionsAreReplacedWhereverAnAnswerIsCut(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	for size := 1; size < 200; size++ {
		list := &pb.RangeResponse{Header: &pb.ResponseHeader{Revision: 7}, More: true, Count: 33}
		for i := range 20 {
			revision := 1 + random.Int64N(1<<random.IntN(63))
			list.Kvs = append(list.Kvs, &mvccpb.KeyValue{Key: []byte{byte(i)}, CreateRevision: 3, ModRevision: revision, Value: make([]byte, random.IntN(300))})
		}
		var answer proto.Message = list
		path := inList
		if size%2 == 0 {
			answer, path = &pb.RangeStreamResponse{RangeResponse: list}, inPart
		}
		data, err := proto.Marshal(answer)
		g.Expect(err).NotTo(HaveOccurred())

		pieces := inPieces(data, size)
		copies, err := pieces.copies(path, odd)
		g.Expect(err).NotTo(HaveOccurred())
		for _, kv := range list.Kvs {
			if odd(kv.ModRevision) {
				g.Expect(copies[0].key).To(BeEquivalentTo(kv.Key))
				kv.ModRevision = 1 + kv.ModRevision>>(1+random.IntN(62))
				copies[0].show(kv.ModRevision)
				copies = copies[1:]
			}
		}
		g.Expect(copies).To(BeEmpty())
		got := answer.ProtoReflect().New().Interface()
		pieces.amend()
		g.Expect(proto.Unmarshal(pieces.buffers.Materialize(), got)).To(Succeed())
		g.Expect(proto.Equal(got, answer)).To(BeTrue(), "in pieces of %d bytes", size)
	}
}

func FuzzScan(f *testing.F) {
	seed, _ := proto.Marshal(&pb.RangeResponse{Kvs: []*mvccpb.KeyValue{{Key: []byte("key"), ModRevision: 301, Value: []byte("value")}}})
	f.Add(seed, uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		var before, after pb.RangeResponse
		pieces := inPieces(data, int(size)+1)
		copies, err := pieces.copies(inList, odd)
		if err != nil || proto.Unmarshal(data, &before) != nil {
			return
		}
		for _, c := range copies {
			c.show(1)
		}
		for _, kv := range before.Kvs {
			if odd(kv.ModRevision) {
				kv.ModRevision = 1
			}
		}
		pieces.amend()
		if err := proto.Unmarshal(pieces.buffers.Materialize(), &after); err != nil || !proto.Equal(&before, &after) {
			t.Fatalf("got %v, want %v: %v", &after, &before, err)
		}
	})
}

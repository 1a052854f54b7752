package router

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// revisions reads a watch until it has had n events.
func (r *rig) revisions(watch clientv3.WatchChan, n int) (seen []int64) {
	for len(seen) < n {
		response, open := <-watch
		r.Expect(open, response.Err()).To(BeTrue())
		for _, e := range response.Events {
			seen = append(seen, e.Kv.ModRevision)
		}
	}
	return seen
}

func TestAWatchGoesOnAtAnotherMemberWithEveryEventOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	watch := r.api.Watch(r.ctx, widgets, clientv3.WithPrefix())
	var written []int64
	for i := range 300 {
		done, err := r.custom.Put(r.ctx, fmt.Sprint(widgets, i), "")
		r.Expect(err).NotTo(HaveOccurred())
		if written = append(written, done.Header.Revision); i%30 == 0 {
			r.custom.cut()
		}
		time.Sleep(time.Millisecond)
	}
	r.Expect(r.revisions(watch, len(written))).To(Equal(written))
}

func TestEachWatchOfAStreamHearsOfItsOwnShardsProgress(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pods, custom := r.api.Watch(r.ctx, "/registry/pods/", clientv3.WithPrefix()), r.api.Watch(r.ctx, widgets, clientv3.WithPrefix())
	r.create("/registry/secrets/a/b", "")
	ofMain, ofCustom := r.create("/registry/secrets/a/c", ""), r.create("/registry/example.com/gears/a", "")
	r.Consistently(custom, 2500*time.Millisecond).ShouldNot(Receive(), "nobody has asked")

	// A watch that has been resumed after its shard's last revision gets no answer from etcd.
	r.custom.cut()
	r.Expect(r.api.RequestProgress(r.ctx)).To(Succeed())
	r.Eventually(pods).Should(Receive(HaveField("Header.Revision", ofMain)))
	r.Eventually(custom).Should(Receive(HaveField("Header.Revision", ofCustom)))
}

// rawWatch reads only when it is told to, unlike etcd's client.
func (r *rig) rawWatch(request *pb.WatchCreateRequest) pb.Watch_WatchClient {
	stream, err := pb.NewWatchClient(r.api.ActiveConnection()).Watch(r.ctx, grpc.MaxCallRecvMsgSize(64<<20))
	r.Expect(err).NotTo(HaveOccurred())
	request.Key, request.RangeEnd = []byte(widgets), []byte(clientv3.GetPrefixRangeEnd(widgets))
	r.Expect(stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}})).To(Succeed())
	r.Expect(stream.Recv()).To(HaveField("Created", true))
	return stream
}

func TestABacklogComesInPartsThatNeverSplitARevision(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const objects = 60
	first := r.create(widgets+"first", "")
	for i := range objects {
		r.create(fmt.Sprint(widgets, "large/", i), strings.Repeat("x", 100<<10))
	}
	r.Expect(r.custom.Delete(r.ctx, widgets+"large/", clientv3.WithPrefix())).Error().NotTo(HaveOccurred())

	var sizes []int
	stream := r.rawWatch(&pb.WatchCreateRequest{StartRevision: first + 1, PrevKv: true})
	for seen := 0; seen < 2*objects; {
		response, err := stream.Recv()
		r.Expect(err).NotTo(HaveOccurred())
		r.Expect(response.Fragment).To(BeFalse())
		seen, sizes = seen+len(response.Events), append(sizes, len(response.Events))
	}
	r.Expect(sizes[:len(sizes)-1]).To(And(Not(BeEmpty()), HaveEach(BeNumerically("<", objects/2))))
	r.Expect(sizes[len(sizes)-1]).To(BeNumerically(">=", objects), "the deletions have one revision")
}

func TestAWatcherWhoDoesNotReadHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const writes = 600
	stuck := r.rawWatch(&pb.WatchCreateRequest{})
	watch := r.api.Watch(r.ctx, widgets, clientv3.WithPrefix())
	for i := range writes {
		r.create(fmt.Sprint(widgets, i), strings.Repeat("x", 100<<10))
	}
	r.Expect(r.revisions(watch, writes)).To(HaveLen(writes))
	for seen := 0; seen < writes; {
		response, err := stuck.Recv()
		r.Expect(err).NotTo(HaveOccurred())
		for _, e := range response.Events {
			r.Expect(string(e.Kv.Key)).To(Equal(fmt.Sprint(widgets, seen)))
			seen++
		}
	}
	r.Expect(r.metric("watches", "custom", "widgets.example.com")).To(BeEquivalentTo(2))
}

func TestAWatchEndsWithItsClient(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(widgets+"a", "")
	stream := r.rawWatch(&pb.WatchCreateRequest{})
	r.Expect(stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{}}})).To(Succeed())
	r.Expect(stream.Recv()).To(HaveField("Canceled", true))

	r.api.Watch(r.ctx, widgets, clientv3.WithPrefix())
	r.Eventually(r.metric).WithArguments("watches").Should(BeEquivalentTo(1))
	r.Expect(r.api.Watcher.Close()).To(Succeed())
	r.Eventually(r.metric).WithArguments("watches").Should(BeZero())
}

func TestAWatchOutlivesItsRouter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stream := r.rawWatch(&pb.WatchCreateRequest{})
	r.stop()
	r.Expect(stream.Recv()).Error().To(WithTransform(status.Code, Equal(codes.Unavailable)), "only then does etcd's client resume it")
}

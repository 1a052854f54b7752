package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// members passes the calls for every member on to one real etcd. Each shard has its keys under a
// prefix there, and the answers get the member's own ID, quota and peers.
type members struct {
	pb.UnimplementedKVServer
	pb.UnimplementedClusterServer
	pb.UnimplementedMaintenanceServer
	live  client.Client
	etcd  *clientv3.Client
	known memo[client.ObjectKey, seat]
}

// seat is one member's place in its shard.
type seat struct {
	namespace string
	shard     record.Shard
	id        uint64
}

func (s seat) prefix() string { return s.namespace + "/" + s.shard.Name + "/" }

func (s seat) sign(header *pb.ResponseHeader) {
	header.MemberId, header.ClusterId = s.id, uint64(checksum(s.prefix()))
}

// find founds the shard the first time, as the record says.
func (m *members) find(ctx context.Context, pod client.ObjectKey) (seat, error) {
	return m.known.get(pod, func() (seat, error) {
		rec, err := kubestore.Store{Namespace: pod.Namespace, Live: m.live}.LoadRecord(ctx)
		if err != nil || rec == nil {
			return seat{}, errors.Join(err, errors.New("no record"))
		}
		for _, shard := range rec.Shards {
			if i := slices.Index(shard.Built().MemberNames(), pod.Name); i >= 0 {
				s, identity := seat{pod.Namespace, shard, uint64(i + 1)}, rec.Identity(&shard)
				identity.Incarnation = shard.Incarnation
				value, err := json.Marshal(identity)
				if err == nil {
					_, err = m.etcd.Put(ctx, s.prefix()+record.IdentityKey, string(value))
				}
				if err == nil {
					_, err = m.etcd.Put(ctx, s.prefix()+keyspace.CompactionKey, keyspace.NeverCompacted)
				}
				return s, err
			}
		}
		return seat{}, fmt.Errorf("%s is no member", pod)
	})
}

func (m *members) called(ctx context.Context) (seat, error) {
	caller, _ := peer.FromContext(ctx) // every call has one, over TLS
	return m.find(ctx, podOfHost(caller.AuthInfo.(credentials.TLSInfo).State.ServerName))
}

func (m *members) Range(ctx context.Context, req *pb.RangeRequest) (*pb.RangeResponse, error) {
	s, err := m.called(ctx)
	if err != nil {
		return nil, err
	}
	resp, err := m.etcd.Get(ctx, s.prefix()+string(req.Key))
	return (*pb.RangeResponse)(resp), err
}

func (m *members) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	s, err := m.called(ctx)
	if err != nil {
		return nil, err
	}
	resp, err := m.etcd.Status(ctx, "")
	if err != nil {
		return nil, err
	}
	s.sign(resp.Header)
	resp.Leader, resp.DbSizeQuota = 1, s.shard.QuotaBytes
	return (*pb.StatusResponse)(resp), nil
}

// calm is the verdict of a member's sidecar.
func (m *members) calm(ctx context.Context, pod client.ObjectKey) (bool, error) {
	s, err := m.find(ctx, pod)
	if err != nil {
		return false, err
	}
	status, err := m.etcd.Status(ctx, "")
	if err != nil {
		return false, err
	}
	return etcdcluster.MemberState{Healthy: len(status.Errors) == 0, DBSize: status.DbSize, Quota: s.shard.QuotaBytes}.Calm(), nil
}

func (m *members) HashKV(ctx context.Context, req *pb.HashKVRequest) (*pb.HashKVResponse, error) {
	resp, err := m.etcd.HashKV(ctx, "", req.Revision)
	return (*pb.HashKVResponse)(resp), err
}

func (m *members) MemberList(ctx context.Context, _ *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	s, err := m.called(ctx)
	if err != nil {
		return nil, err
	}
	resp, err := m.etcd.MemberList(ctx, clientv3.WithSerializable())
	if err != nil {
		return nil, err
	}
	s.sign(resp.Header)
	resp.Members = nil
	for i, peer := range plane.PodMembers(s.shard.Built(), s.namespace) {
		resp.Members = append(resp.Members, &pb.Member{ID: uint64(i + 1), Name: peer.Name, PeerURLs: []string{peer.PeerURL}, ClientURLs: []string{peer.ClientURL}})
	}
	return (*pb.MemberListResponse)(resp), nil
}

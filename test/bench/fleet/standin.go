package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane"
)

const (
	etcdPort = 2379
	// hang outlasts the operator's patience with a member.
	hang = 10 * time.Second
)

// standIn answers for every pod that the operator calls, at one address. The name that the caller
// asks for says which pod is meant, and it gets that pod's own certificate.
type standIn struct {
	address netip.Addr
	live    client.Client
	faults  *faults
	members *members

	certificates memo[client.ObjectKey, *tls.Certificate]
	// called has the time at which each name was last asked for.
	called sync.Map
}

func startStandIn(ctx context.Context, work string, address netip.Addr, live client.Client, faults *faults) (_ *standIn, stop func(), err error) {
	var cleanups []func()
	stop = func() {
		for _, cleanup := range slices.Backward(cleanups) {
			cleanup()
		}
	}
	defer func(stop func()) {
		if err != nil {
			stop()
		}
	}(stop)
	etcd, err := startEtcd(ctx, filepath.Join(work, "shards"))
	if err != nil {
		return nil, nil, err
	}
	cleanups = append(cleanups, etcd.Close)
	hosted, stopHosted, err := startHosted()
	if err != nil {
		return nil, nil, err
	}
	cleanups = append(cleanups, stopHosted)

	s := &standIn{address: address, live: live, faults: faults, members: &members{live: live, etcd: v3client.New(etcd.Server)}}
	secure := &tls.Config{GetCertificate: s.certificate, ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS12}
	rpc := grpc.NewServer(grpc.Creds(credentials.NewTLS(secure)))
	pb.RegisterKVServer(rpc, s.members)
	pb.RegisterClusterServer(rpc, s.members)
	pb.RegisterMaintenanceServer(rpc, s.members)
	quiet := log.New(io.Discard, "", 0)
	api := &http.Server{Handler: hosted, ErrorLog: quiet, ReadHeaderTimeout: time.Minute}
	sidecar := &http.Server{Handler: http.HandlerFunc(s.sidecar), ErrorLog: quiet, ReadHeaderTimeout: time.Minute}
	for port, serve := range map[uint16]func(net.Listener) error{
		etcdPort:            rpc.Serve,
		plane.SidecarPort:   sidecar.Serve,
		plane.APIServerPort: func(l net.Listener) error { return api.Serve(tls.NewListener(l, secure)) },
	} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(address, port).String())
		if err != nil {
			return nil, nil, err
		}
		cleanups = append(cleanups, func() { _ = listener.Close() })
		go func() { _ = serve(listener) }() // until it is closed
	}
	return s, stop, nil
}

// podOfHost takes apart POD.SERVICE.NAMESPACE.svc, or the apiservers' SERVICE.NAMESPACE.svc.
func podOfHost(host string) client.ObjectKey {
	parts := strings.Split(host, ".")
	return client.ObjectKey{Namespace: parts[max(0, len(parts)-2)], Name: parts[0]}
}

func (s *standIn) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	pod := podOfHost(hello.ServerName)
	if s.faults.of(pod.Namespace) == frozen {
		time.Sleep(hang)
		return nil, errors.New("frozen")
	}
	s.called.Store(pod, time.Now())
	secret, stem := client.ObjectKey{Namespace: pod.Namespace, Name: "kube-apiserver-tls"}, "tls"
	if pod.Name != plane.APIServerService {
		m, err := s.members.find(hello.Context(), pod)
		if err != nil {
			return nil, err
		}
		secret.Name, stem = m.shard.Built().Names().Stem+"-server-tls", "server"
	}
	return s.certificates.get(secret, func() (*tls.Certificate, error) {
		var object corev1.Secret
		if err := s.live.Get(hello.Context(), secret, &object); err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(object.Data[stem+".crt"], object.Data[stem+".key"])
		return &pair, err
	})
}

func (s *standIn) sidecar(w http.ResponseWriter, req *http.Request) {
	host, _, _ := net.SplitHostPort(req.Host) // the operator names the port
	pod, uid := podOfHost(host), req.URL.Query().Get("pod")
	switch {
	case s.faults.of(pod.Namespace) == frozen:
		delay.Sleep(req.Context(), hang)
		http.Error(w, "frozen", http.StatusInternalServerError)
	case req.URL.Path == podnet.CalmPath:
		podnet.ServeCalm(uid, func(ctx context.Context) (bool, error) { return s.members.calm(ctx, pod) })(w, req)
	default:
		podnet.ServeDisk(uid, func(context.Context) (member.Disk, error) { return member.Disk{FreeBytes: 1 << 30}, nil })(w, req)
	}
}

// calledSince counts the members, and the planes' APIs, that have been called since then.
func (s *standIn) calledSince(then time.Time) (count int) {
	for _, at := range s.called.Range {
		if at.(time.Time).After(then) {
			count++
		}
	}
	return count
}

// memo remembers the first success for each key.
type memo[K comparable, V any] struct{ known sync.Map }

func (m *memo[K, V]) get(key K, find func() (V, error)) (V, error) {
	if value, ok := m.known.Load(key); ok {
		return value.(V), nil
	}
	value, err := find()
	if err == nil {
		m.known.Store(key, value)
	}
	return value, err
}

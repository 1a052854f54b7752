package etcdctl

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

const connectTimeout = 20 * time.Second

// proxy takes etcdctl to members whose names do not resolve here, and keeps their client key in memory.
//
// It is an HTTP proxy on loopback, with a password that only the child has. It ends etcdctl's TLS with
// a certificate that is made for the occasion, and opens its own, verified, to the member.
type proxy struct {
	url  string
	stop func()

	cluster       etcdcluster.Cluster
	authorization string
	near          *tls.Config
	note          func(string)
	noted         sync.Map
}

func startProxy(cluster etcdcluster.Cluster, note func(string)) (*proxy, error) {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(childName, nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "localhost:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	login := "etcdctl:" + rand.Text()
	p := &proxy{
		url: "http://" + login + "@" + listener.Addr().String(), cluster: cluster, note: note,
		authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte(login)),
		near:          &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2"}, MinVersion: tls.VersionTLS13},
	}
	server := &http.Server{Handler: p, ReadHeaderTimeout: connectTimeout}
	p.stop = func() { _ = server.Close() }
	go func() { _ = server.Serve(listener) }()
	return p, nil
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if subtle.ConstantTimeCompare([]byte(req.Header.Get("Proxy-Authorization")), []byte(p.authorization)) != 1 {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	far, err := p.connect(req.Context(), req.Host)
	if err != nil {
		if _, said := p.noted.LoadOrStore(req.Host, true); !said && req.Context().Err() == nil {
			p.note(fmt.Sprintf("%s cannot be reached: %v", req.Host, err))
		}
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = far.Close() }()
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	near := tls.Server(conn, p.near)
	defer func() { _ = near.Close() }()
	if _, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}

func (p *proxy) connect(ctx context.Context, address string) (net.Conn, error) {
	if !slices.ContainsFunc(p.cluster.Members, func(m etcdcluster.Member) bool { return m.ClientURL == "https://"+address }) {
		return nil, errors.New("it is no member of the shard")
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := p.cluster.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	config := p.cluster.TLS.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // a member's URL has a port
	config.NextProtos = p.near.NextProtos
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) {
			return nil, errors.New("etcd does not listen in its pod")
		}
		return nil, err
	}
	return secure, nil
}

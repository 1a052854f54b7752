// Package testrouter stands where an ingress controller with TLS passthrough would.
package testrouter

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"testing"
)

// Start listens on an IP address until the test ends, and returns its port. It passes each connection,
// as it is, to the address that route gives for the name in its handshake.
func Start(t *testing.T, ip string, route func(name string) string) uint16 {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(ip, "0"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go pass(t.Context(), client, route)
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

// tap keeps what is read, and drops what is written.
type tap struct {
	net.Conn
	heard bytes.Buffer
}

func (t *tap) Read(p []byte) (int, error)  { return io.TeeReader(t.Conn, &t.heard).Read(p) }
func (t *tap) Write(p []byte) (int, error) { return len(p), nil }

func pass(ctx context.Context, client net.Conn, route func(name string) string) {
	defer func() { _ = client.Close() }()
	var name string
	hello := &tap{Conn: client}
	_ = tls.Server(hello, &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		name = info.ServerName
		return nil, io.EOF // the rest of the handshake is the server's
	}}).HandshakeContext(ctx)
	server, err := new(net.Dialer).DialContext(ctx, "tcp", route(name))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, io.MultiReader(&hello.heard, client))
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

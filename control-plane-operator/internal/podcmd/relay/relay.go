// Package relay passes the connections of a hosted cluster's pods on to its API.
//
// It runs on each node where the API has no address that a Service's endpoint can hold. Where
// connections are routed by name, it puts each inside TLS that has one, and a second relay beside the
// apiservers takes that off. Neither can read the connection, which is TLS from end to end.
package relay

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"
	certutil "k8s.io/client-go/util/cert"
)

const dialTimeout = 10 * time.Second

type relay struct {
	ip, to        string
	port          uint16
	ca, cert, key string
}

// Command is either relay.
func Command() *cobra.Command {
	var r relay
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Pass connections on to a plane's API (a container)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", net.JoinHostPort(r.ip, fmt.Sprint(r.port)))
			if err != nil {
				return err
			}
			return r.serve(cmd.Context(), listener)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.ip, "listen-ip", "", "the address to listen on, if not all")
	flags.Uint16Var(&r.port, "listen-port", 0, "the port to listen on")
	flags.StringVar(&r.to, "to", "", "where connections go, as HOST:PORT")
	flags.StringVar(&r.ca, "cacert", "", "put each connection inside TLS to a relay that this authority vouches for")
	flags.StringVar(&r.cert, "cert", "", "take TLS off each connection, with this certificate")
	flags.StringVar(&r.key, "key", "", "its key")
	return cmd
}

func (r relay) serve(ctx context.Context, listener net.Listener) error {
	if r.cert != "" {
		// Files are read for each connection, here and in dial, so a renewal needs no restart.
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(r.cert, r.key)
			return &pair, err
		}})
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		client, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		go r.pass(ctx, client)
	}
}

// pass ends both connections when either side has ended its own. Each side then sees for itself why.
func (r relay) pass(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	// Every real client speaks first, so a probe or a scan costs the API nothing.
	incoming := bufio.NewReader(client)
	_ = client.SetReadDeadline(time.Now().Add(dialTimeout))
	if _, err := incoming.Peek(1); err != nil || client.SetReadDeadline(time.Time{}) != nil {
		return
	}
	server, err := r.dial(ctx)
	if err != nil {
		slog.Warn("cannot pass a connection on", "to", r.to, "error", err)
		return
	}
	go func() {
		_, _ = io.Copy(server, incoming)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (r relay) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if r.ca == "" {
		return new(net.Dialer).DialContext(ctx, "tcp", r.to)
	}
	authorities, err := certutil.NewPool(r.ca)
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{Config: &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: authorities}}).DialContext(ctx, "tcp", r.to)
}

package main

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// measureDelayed is measure with b.delay added to each round trip between the apiserver and etcd.
// A quiesced plane runs the shards, and a second one takes them as unmanaged, through delay lines.
func (b bench) measureDelayed(ctx context.Context, spec string, use func(*layout.Plane, time.Duration) error) error {
	b.spec = spec
	onlyEtcd, err := b.editedPlane("etcd.yaml", func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Quiesced = true })
	if err != nil {
		return err
	}
	return b.measure(ctx, onlyEtcd, func(host *layout.Plane, _ time.Duration) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		etcd := &v1alpha1.UnmanagedEtcdSpec{}
		etcd.TLS.ClientSecret.Name = "etcd-client"
		for _, s := range host.Shards {
			cluster, err := host.Cluster(s)
			if err != nil {
				return err
			}
			address, err := delayLine(ctx, strings.TrimPrefix(cluster.Members[0].ClientURL, "https://"), b.delay)
			if err != nil {
				return err
			}
			if endpoint := "https://" + address; len(s.Resources) == 0 {
				etcd.Endpoint = endpoint
			} else {
				etcd.Shards = append(etcd.Shards, v1alpha1.UnmanagedEtcdShard{Name: s.Name, Resources: s.Resources, Endpoint: endpoint})
			}
		}
		distant, err := b.editedPlane("distant.yaml", func(spec *v1alpha1.HostedControlPlaneSpec) {
			spec.Etcd = v1alpha1.EtcdSpec{ManagementType: v1alpha1.Unmanaged, Unmanaged: etcd}
		})
		if err != nil {
			return err
		}
		files, secret := host.Dir.PKI().APIServer(host.Plane).Etcd, filepath.Join(string(host.Dir), "client-secret")
		if err := errors.Join(
			os.Mkdir(secret, 0o700),
			os.Symlink(files.CA, filepath.Join(secret, "etcd-client-ca.crt")),
			os.Symlink(files.Cert, filepath.Join(secret, "etcd-client.crt")),
			os.Symlink(files.Key, filepath.Join(secret, "etcd-client.key")),
		); err != nil {
			return err
		}
		return b.measure(ctx, distant, use, "--etcd-tls-dir", secret)
	})
}

// delayLine passes connections on to a loopback address until ctx ends, and holds each answer back.
func delayLine(ctx context.Context, to string, delay time.Duration) (address string, err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(ctx, "tcp", to)
			if err != nil {
				_ = client.Close()
				continue
			}
			go copyLate(server, client, 0)
			go copyLate(client, server, delay)
		}
	}()
	return listener.Addr().String(), nil
}

// copyLate reads on while earlier bytes wait, so the delay costs no bandwidth.
func copyLate(to, from net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1024)
	defer close(chunks)
	go func() {
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // the reader of that side notices its end
		}
		_ = to.Close()
	}()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
	}
}

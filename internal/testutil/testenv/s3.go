package testenv

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
)

const s3Region = "us-east-1"

// S3Options varies an S3 server. The zero value is plain HTTP on loopback.
type S3Options struct {
	// Address is the IP address to serve S3 at. The server's other ports stay on loopback.
	Address string
	// TLS serves https with a certificate from a private CA.
	TLS bool
}

// S3Server is a real SeaweedFS that requires credentials. It holds up to 16 GiB.
//
// It starts in under three seconds, but holds writes back until 15 seconds after its start.
// Restart waits those out.
type S3Server struct {
	Endpoint             string // such as http://127.0.0.1:40123
	Bucket               string // made, and empty
	AccessKey, SecretKey string
	CA                   []byte // PEM; nil without TLS
	CAFile               string // holds CA; "" without TLS
	// Client is an admin's, to look at the store behind the back of the code under test.
	Client *minio.Core

	binary, dir, address string
	adminSecret          string
	ports                []string
	server               *process
}

// S3 starts an S3 server that lasts as long as the test.
func S3(t testing.TB, opts S3Options) *S3Server {
	t.Helper()
	s, err := StartS3(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// StartS3 is S3 for TestMain. Unless it fails, the caller must call Stop.
func StartS3(opts S3Options) (*S3Server, error) {
	binary, err := S3Binary(context.Background())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "testenv-s3-")
	if err != nil {
		return nil, err
	}
	s := &S3Server{
		Bucket: "backups", AccessKey: rand.Text(), SecretKey: rand.Text(), adminSecret: rand.Text(),
		binary: binary, dir: dir, address: cmp.Or(opts.Address, "127.0.0.1"),
	}
	if err = s.writeCredentials(opts.TLS); err == nil {
		err = s.serveOnFreePorts()
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// URL returns the location of a prefix in the bucket, with the endpoint in its query.
func (s *S3Server) URL(prefix string) string {
	return strings.TrimSuffix("s3://"+s.Bucket+"/"+prefix, "/") + "?endpoint=" + s.Endpoint
}

// Env returns the NAME=value pairs with which a program reaches the server.
func (s *S3Server) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + s.AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + s.SecretKey,
		"AWS_REGION=" + s3Region,
		"AWS_ENDPOINT_URL_S3=" + s.Endpoint,
		// Even when empty, to override the developer's own.
		"AWS_SESSION_TOKEN=",
		"AWS_CA_BUNDLE=" + s.CAFile,
	}
}

// SecretData returns the data of a Secret with which a pod reaches the server.
func (s *S3Server) SecretData() map[string][]byte {
	data := map[string][]byte{
		"AWS_ACCESS_KEY_ID":     []byte(s.AccessKey),
		"AWS_SECRET_ACCESS_KEY": []byte(s.SecretKey),
		"AWS_REGION":            []byte(s3Region),
		"AWS_ENDPOINT_URL_S3":   []byte(s.Endpoint),
	}
	if s.CA != nil {
		data["ca.crt"] = s.CA
	}
	return data
}

// Kill ends the server at once, and keeps its data for Restart.
func (s *S3Server) Kill() {
	if s.server != nil {
		s.server.kill()
		s.removeSockets()
	}
}

// Freeze leaves the server's connections open and unanswered until Thaw.
func (s *S3Server) Freeze() { _ = s.server.cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *S3Server) Thaw() { _ = s.server.cmd.Process.Signal(syscall.SIGCONT) }

// Restart kills the server if it runs, and starts it with the same data at the same endpoint.
func (s *S3Server) Restart() error {
	s.Kill()
	return s.serve()
}

// Stop ends the server and removes its data.
func (s *S3Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

func (s *S3Server) path(name string) string { return filepath.Join(s.dir, name) }

// freePorts holds each port until it has them all, so that they differ.
func freePorts(hosts ...string) (ports []string, err error) {
	for _, host := range hosts {
		listener, listenErr := net.Listen("tcp", net.JoinHostPort(host, "0"))
		if listenErr != nil {
			return nil, listenErr
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		ports = append(ports, port)
	}
	return ports, nil
}

package testenv

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/support/pki"
)

var seaweed = kubebin.Tool{Program: "weed", Package: "seaweedfs", Version: "4.18", Probe: []string{"version"}}

// The first two are bound to the server's address, and the rest to loopback.
var seaweedPorts = []string{
	"s3.port", "s3.port.grpc", "master.port", "master.port.grpc",
	"volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
}

// The code under test is no admin, for whom SeaweedFS would make any bucket that is written to.
const seaweedIdentities = `{"identities": [
	{"name": "admin", "actions": ["Admin"], "credentials": [{"accessKey": "admin", "secretKey": %q}]},
	{"name": "user", "actions": ["Read", "Write", "List"], "credentials": [{"accessKey": %q, "secretKey": %q}]}
]}`

// S3Binary returns the path of SeaweedFS, and fetches it if need be. After one call, an S3 server
// starts without a network.
func S3Binary(ctx context.Context) (string, error) { return seaweed.Find(ctx, os.Stderr) }

func (s *S3Server) writeCredentials(withTLS bool) error {
	write := func(name string, data []byte) error { return os.WriteFile(s.path(name), data, 0o600) }
	err := errors.Join(
		write("s3.json", fmt.Appendf(nil, seaweedIdentities, s.adminSecret, s.AccessKey, s.SecretKey)),
		write("master.toml", []byte("[master.volume_growth]\ncopy_1 = 1\n")),
	)
	if err != nil || !withTLS {
		return err
	}
	root, err := pki.NewAuthority("testenv-s3", time.Now())
	if err != nil {
		return err
	}
	authority, err := pki.ParseAuthority(root)
	if err != nil {
		return err
	}
	serving, err := authority.Issue(pki.Request{CommonName: "s3", Hosts: []string{s.address}, Server: true}, time.Now())
	if err != nil {
		return err
	}
	s.CA, s.CAFile = root.Cert, s.path("ca.crt")
	return errors.Join(write("ca.crt", s.CA), write("tls.crt", serving.Cert), write("tls.key", serving.Key))
}

func (s *S3Server) flags() []string {
	flags := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024",
		"-volume.max=18", "-volume.minFreeSpace=100MiB",
		"-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.ip.bind=" + s.address, "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0",
	}
	if s.CA != nil {
		flags = append(flags, "-s3.cert.file=tls.crt", "-s3.key.file=tls.key")
	}
	for i, name := range seaweedPorts {
		flags = append(flags, "-"+name+"="+s.ports[i])
	}
	return flags
}

func (s *S3Server) serveOnFreePorts() (err error) {
	hosts := append([]string{s.address, s.address}, slices.Repeat([]string{"127.0.0.1"}, len(seaweedPorts)-2)...)
	for attempt := 1; ; attempt++ {
		if s.ports, err = freePorts(hosts...); err != nil {
			return err
		}
		if err = s.connect(); err != nil {
			return err
		}
		// Another process can take a port between our look and the server's bind.
		if err = s.serve(); err == nil || attempt == 3 || !strings.Contains(err.Error(), "address already in use") {
			return err
		}
	}
}

func (s *S3Server) connect() (err error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.CA)
	s.Client, err = minio.NewCore(net.JoinHostPort(s.address, s.ports[0]), &minio.Options{
		Creds:      credentials.NewStaticV4("admin", s.adminSecret, ""),
		Secure:     s.CA != nil,
		Region:     s3Region,
		Transport:  &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
		MaxRetries: 1,
	})
	if err == nil {
		s.Endpoint = s.Client.EndpointURL().String()
	}
	return err
}

func (s *S3Server) serve() error {
	cmd := exec.Command(s.binary, s.flags()...)
	// Nothing of the developer's: the server would take up their keys, proxy and settings.
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "TMPDIR=" + s.dir}
	server, err := startCommand(cmd, s.path("log"))
	if err != nil {
		return err
	}
	s.server = server

	var last error
	err = wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, startTimeout, false, func(ctx context.Context) (bool, error) {
		if server.hasExited() {
			return false, errors.New("it exited")
		}
		last = s.probe(ctx)
		return last == nil, nil
	})
	if err != nil {
		s.Kill()
		return fmt.Errorf("start SeaweedFS: %w; its log ends:\n%s", errors.Join(err, last), server.logTail())
	}
	return nil
}

// removeSockets clears up what SeaweedFS puts in /tmp, whatever TMPDIR says.
func (s *S3Server) removeSockets() {
	for i, name := range seaweedPorts {
		if service, isGRPC := strings.CutSuffix(name, ".port.grpc"); isGRPC {
			_ = os.Remove("/tmp/seaweedfs-" + service + "-grpc-" + s.ports[i] + ".sock")
		}
	}
}

// probe makes the bucket and writes to it, as S3 answers before there is a volume to write to.
func (s *S3Server) probe(ctx context.Context) error {
	const key = ".ready"
	err := s.Client.MakeBucket(ctx, s.Bucket, minio.MakeBucketOptions{})
	if code := minio.ToErrorResponse(err).Code; err != nil && code != minio.BucketAlreadyOwnedByYou && code != minio.BucketAlreadyExists {
		return err
	}
	if _, err := s.Client.Client.PutObject(ctx, s.Bucket, key, strings.NewReader(key), int64(len(key)), minio.PutObjectOptions{}); err != nil {
		return err
	}
	return s.Client.RemoveObject(ctx, s.Bucket, key, minio.RemoveObjectOptions{})
}

package load

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/support/shard"
)

// Foreign is an etcd that belongs to no plane, as the CLI's flags name it. Its errors name those flags.
type Foreign struct {
	// Endpoints are members of one cluster, all http or all https.
	Endpoints []string
	Files     etcdcluster.TLSFiles
	// Prefix is looked for if it is empty.
	Prefix string
}

// Target makes sure that the etcd can be read, and finds Kubernetes in it.
func (f Foreign) Target(ctx context.Context) (Target, error) {
	cluster, err := f.cluster()
	if err != nil {
		return Target{}, err
	}
	member, err := choose(ctx, cluster, stats.PrefixOf(f.Prefix))
	switch {
	case errors.Is(err, errSeveralClusters):
		return Target{}, fmt.Errorf("--endpoints: %w; measure one cluster at a time", err)
	case err != nil:
		return Target{}, fmt.Errorf("--endpoints: %w; %s", err, f.remedy(err))
	}
	target := Target{Sources: []Source{{Name: shard.Default, Cluster: cluster}}}
	err = cluster.Call(member.Member, func(conn *grpc.ClientConn) (err error) {
		target.Prefix, err = f.prefix(ctx, pb.NewKVClient(conn))
		return err
	})
	return target, err
}

func (f Foreign) secure() bool { return strings.HasPrefix(f.Endpoints[0], "https:") }

// remedy goes by the text, which is all that gRPC keeps of a failed handshake.
func (f Foreign) remedy(err error) string {
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case says("unknown authority"):
		return "give --cacert the authority that signed etcd's certificate"
	case says("x509:"):
		return "use an address that etcd's certificate names, and check its dates"
	case says("handshake failed") && !says("remote error"):
		return "if etcd serves without TLS, write http://"
	case says("dial tcp") || says("no quorum"):
		return "check the address, and that etcd runs"
	case !f.secure():
		return "if etcd wants TLS or a user, write https:// and give --cacert, --cert and --key"
	}
	return "give --cert and --key a client certificate that etcd trusts"
}

func (f Foreign) cluster() (cluster etcdcluster.Cluster, _ error) {
	for _, url := range f.Endpoints {
		cluster.Members = append(cluster.Members, etcdcluster.Member{Name: url, ClientURL: url})
	}
	if !f.secure() {
		return cluster, nil
	}
	cluster.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	if f.Files.CA != "" {
		authority, err := os.ReadFile(f.Files.CA)
		if err != nil {
			return cluster, fmt.Errorf("--cacert: %w", err)
		}
		if cluster.TLS.RootCAs = x509.NewCertPool(); !cluster.TLS.RootCAs.AppendCertsFromPEM(authority) {
			return cluster, fmt.Errorf("--cacert: %s holds no PEM certificate; give the file of kube-apiserver's --etcd-cafile", f.Files.CA)
		}
	}
	if f.Files.Cert != "" {
		pair, err := tls.LoadX509KeyPair(f.Files.Cert, f.Files.Key)
		if err != nil {
			return cluster, fmt.Errorf("--cert and --key: %w; give a client certificate and its key, in PEM", err)
		}
		cluster.TLS.Certificates = []tls.Certificate{pair}
	}
	return cluster, nil
}

func (f Foreign) prefix(ctx context.Context, kv pb.KVClient) (stats.Prefix, error) {
	const remedy = "give --prefix the value of kube-apiserver's --etcd-prefix"
	given := stats.PrefixOf(f.Prefix)
	if f.Prefix != "" {
		got, err := kv.Range(ctx, &pb.RangeRequest{Key: []byte(given), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(string(given))), CountOnly: true})
		switch {
		case status.Code(err) == codes.PermissionDenied:
			return "", fmt.Errorf("--prefix: the etcd user of --cert may not read the keys under %q; grant it that, or %s", string(given), remedy)
		case err != nil:
			return "", fmt.Errorf("--endpoints: %s", explain(ctx, err))
		case got.Count > 0:
			return given, nil
		}
	}
	found, err := stats.Prefixes(ctx, kv)
	switch {
	case err != nil:
		return "", fmt.Errorf("--endpoints: look for the key prefix: %s", explain(ctx, err))
	case f.Prefix != "" && len(found) > 0:
		return "", fmt.Errorf("--prefix: there is no key under %q; this etcd stores Kubernetes under %s", given, list(found))
	case f.Prefix != "":
		return "", fmt.Errorf("--prefix: there is no key under %q; %s", given, remedy)
	case len(found) == 0:
		return "", errors.New("found no Kubernetes among the keys that this user may read; check --endpoints, or " + remedy)
	case len(found) > 1:
		return "", fmt.Errorf("this etcd stores several Kubernetes clusters, under %s; choose one with --prefix", list(found))
	}
	return found[0], nil
}

func list(prefixes []stats.Prefix) string {
	const most = 20
	var quoted []string
	for _, p := range prefixes[:min(most, len(prefixes))] {
		quoted = append(quoted, fmt.Sprintf("%.200q", p))
	}
	if len(prefixes) > most {
		quoted = append(quoted, "more")
	}
	return english.WordSeries(quoted, "and")
}

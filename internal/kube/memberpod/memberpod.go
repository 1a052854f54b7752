// Package memberpod is what the init container and the sidecar of an etcd pod know about that pod.
package memberpod

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// These agree with assets/etcd.
const (
	Volume = "/var/lib"
	// ConfigFile is on the data volume, because an emptyDir would make drains and autoscalers hold back.
	ConfigFile = Volume + "/etcd.yaml"
	// EtcdMetricsURL is on loopback, where only the sidecar reaches it.
	EtcdMetricsURL = "http://127.0.0.1:2382"
)

// Pod is a member's pod, as its flags and environment describe it.
type Pod struct {
	Name, UID, Namespace string
	IP                   string
	Shard                shard.Shard
	TLSMinVersion        string
	Ciphers              []string
}

// AddFlags reads the environment and registers the flags.
func (p *Pod) AddFlags(flags *pflag.FlagSet) {
	p.Name, p.UID, p.IP = os.Getenv("POD_NAME"), os.Getenv("POD_UID"), os.Getenv("POD_IP")
	flags.StringVar(&p.Namespace, "namespace", os.Getenv("MY_NAMESPACE"), "the plane's namespace (default $MY_NAMESPACE)")
	flags.StringVar(&p.Shard.Name, "shard", shard.Default, "the shard that this pod is a member of")
	flags.IntVar(&p.Shard.Generation, "generation", 1, "the shard's generation")
	flags.StringVar(&p.TLSMinVersion, "tls-min-version", "TLS1.2", "TLS1.2 or TLS1.3")
	flags.StringSliceVar(&p.Ciphers, "cipher-suites", nil, "the suites allowed below TLS 1.3, by their IANA names")
}

// Check returns an error when the program runs outside a member's pod.
func (p *Pod) Check() error {
	if p.Name == "" || p.Namespace == "" {
		return errors.New("this runs inside an etcd member's pod, and needs POD_NAME and MY_NAMESPACE")
	}
	return nil
}

// ListenIP is the unspecified address of the pod's own family, whichever the hosted cluster uses.
func (p *Pod) ListenIP() (string, error) {
	ip, err := netip.ParseAddr(p.IP)
	if err != nil {
		return "", fmt.Errorf("POD_IP: %w", err)
	}
	if ip.Is6() {
		return netip.IPv6Unspecified().String(), nil
	}
	return netip.IPv4Unspecified().String(), nil
}

// Members are all the members that the shard can have, this one too. How many it has is in the
// record and not in a flag, so that a resize restarts none.
func (p *Pod) Members() []etcdcluster.Member { return plane.PodMembers(p.Shard.Widest(), p.Namespace) }

// ReadRecord reads the plane's record live.
func (p *Pod) ReadRecord(ctx context.Context) (*record.Record, error) {
	return ReadRecord(ctx, p.Namespace)
}

// ReadRecord is for any pod of a plane that may read the record.
func ReadRecord(ctx context.Context, namespace string) (*record.Record, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = 10 * time.Second
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	stored, err := core.ConfigMaps(namespace).Get(ctx, record.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %w", record.ConfigMapName, err)
	}
	rec, err := record.Decode([]byte(stored.Data[record.ConfigMapKey]))
	if err == nil && rec.RestoredInto(string(stored.UID)) {
		// The volumes may be of different moments, and etcd would go on from whichever two met first.
		return nil, member.Hold(errors.New("it has come back from a backup, and the operator has yet to take it up"))
	}
	return rec, err
}

// Files locates the pod's certificates.
func (p *Pod) Files() credentials.EtcdFiles { return credentials.PodDir.Etcd(p.Shard) }

// Cluster returns a way to reach any shard from a pod of the plane, with the certificates that it has now.
func Cluster(s shard.Shard, namespace string) (etcdcluster.Cluster, error) {
	tls, err := credentials.PodDir.AnyShard().ClientTLS()
	return etcdcluster.Cluster{Members: plane.PodMembers(s, namespace), TLS: tls}, err
}

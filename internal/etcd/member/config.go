package member

import (
	"net"
	"net/url"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/failpoint"
)

// etcdConfig is the part of etcd's configuration file that Shardplane sets. 3.6 and 3.7 read it alike.
type etcdConfig struct {
	Name                string `json:"name"`
	DataDir             string `json:"data-dir"`
	InitialCluster      string `json:"initial-cluster"`
	InitialClusterState string `json:"initial-cluster-state"`

	ListenClientURLs    string `json:"listen-client-urls"`
	ListenPeerURLs      string `json:"listen-peer-urls"`
	ListenMetricsURLs   string `json:"listen-metrics-urls,omitempty"`
	AdvertiseClientURLs string `json:"advertise-client-urls"`
	AdvertisePeerURLs   string `json:"initial-advertise-peer-urls"`
	MaxLearners         int    `json:"max-learners"`
	GRPCGateway         bool   `json:"enable-grpc-gateway"`

	Client        transportSecurity `json:"client-transport-security"`
	Peer          transportSecurity `json:"peer-transport-security"`
	TLSMinVersion string            `json:"tls-min-version"`
	Ciphers       []string          `json:"cipher-suites,omitempty"`

	QuotaBytes     int64         `json:"quota-backend-bytes"`
	SnapshotCount  int64         `json:"snapshot-count"`
	MaxWALs        int           `json:"max-wals"`
	NoFsync        bool          `json:"unsafe-no-fsync,omitempty"`
	FeatureGates   string        `json:"feature-gates"`
	HashCheck      time.Duration `json:"compact-hash-check-time"`
	ProgressNotify time.Duration `json:"watch-progress-notify-interval"`
}

type transportSecurity struct {
	CertFile       string `json:"cert-file"`
	KeyFile        string `json:"key-file"`
	TrustedCAFile  string `json:"trusted-ca-file"`
	ClientCertAuth bool   `json:"client-cert-auth"`
	SkipClientSAN  bool   `json:"skip-client-san-verification,omitempty"`
}

func (m Member) etcdConfig(peers []etcdcluster.Member) ([]byte, error) {
	self := m.self()
	listenClient, err := m.listenURL(self.ClientURL)
	if err != nil {
		return nil, err
	}
	listenPeer, err := m.listenURL(self.PeerURL)
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(etcdConfig{
		Name:                m.Name,
		DataDir:             m.DataDir(),
		InitialCluster:      initialCluster(peers),
		InitialClusterState: "existing",
		MaxLearners:         2, // a single member's two companions learn together
		ListenClientURLs:    listenClient,
		ListenPeerURLs:      listenPeer,
		ListenMetricsURLs:   m.MetricsURL,
		AdvertiseClientURLs: self.ClientURL,
		AdvertisePeerURLs:   self.PeerURL,
		Client:              transportSecurity{CertFile: m.Server.Cert, KeyFile: m.Server.Key, TrustedCAFile: m.Server.CA, ClientCertAuth: true},
		// The check of a peer's names needs reverse DNS and so the cluster's domain. It would add
		// nothing: the peer authority signs for this shard's members alone.
		Peer:          transportSecurity{CertFile: m.Peer.Cert, KeyFile: m.Peer.Key, TrustedCAFile: m.Peer.CA, ClientCertAuth: true, SkipClientSAN: true},
		TLSMinVersion: m.TLSMinVersion,
		Ciphers:       m.Ciphers,
		QuotaBytes:    m.QuotaBytes,
		// etcd drops log segments only at a snapshot, which it takes by the count of entries. This
		// many, of up to 256 KiB on average, fit where the copy for defragmentation would go.
		SnapshotCount: min(max(m.QuotaBytes>>18, 100), 10000),
		MaxWALs:       2,
		NoFsync:       m.NoFsync,
		// The leader compares the hashes that each compaction yields anyway. InitialCorruptCheck stays
		// off: it stops a sound member that starts beside a corrupt one, and so the vote between them.
		// Without lease checkpoints, each new leader would give every Event its whole TTL again.
		FeatureGates: "CompactHashCheck=true,LeaseCheckpoint=true,LeaseCheckpointPersist=true",
		HashCheck:    failpoint.Period(time.Minute),
		// The apiserver's caches of quiet kinds move on only with these notifications.
		ProgressNotify: 5 * time.Second,
	})
}

func (m Member) listenURL(advertised string) (string, error) {
	u, err := url.Parse(advertised)
	if err != nil {
		return "", err
	}
	return "https://" + net.JoinHostPort(m.ListenIP, u.Port()), nil
}

func initialCluster(peers []etcdcluster.Member) string {
	entries := make([]string, len(peers))
	for i, p := range peers {
		entries[i] = p.Name + "=" + p.PeerURL
	}
	return strings.Join(entries, ",")
}

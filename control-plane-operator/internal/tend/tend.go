// Package tend holds the operator's jobs on a live plane: looking at each shard, restarting and
// defragmenting its members, and configuring the hosted API. Package jobs runs them.
package tend

import (
	"crypto/tls"
	"fmt"
	"time"

	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/kube/maintenance"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// How soon a job looks again. A change to a pod brings the next look forward.
const (
	whileChanging = 2 * time.Second
	whileFailing  = 15 * time.Second
	whileSettled  = 45 * time.Second // so that a full shard is seen to within a minute
	whileCalm     = 5 * time.Minute
	whileBusy     = 20 * time.Minute
)

// Env is what every job needs of the management cluster.
type Env struct {
	// Client reads from the cache, Live from the API.
	Client client.Client
	Live   client.Reader
	Leases coordination.LeasesGetter
	Dial   podnet.Dial
	// Holder is this process's name in a Lease.
	Holder string
	// RestartTimeout is how long a restarted member has to come back.
	RestartTimeout               time.Duration
	Replacements, Moves, Backups *Turns
	// Busy reports whether many planes wait for a pass.
	Busy func() bool
}

// canWait reports whether what was found calm at that time needs no call yet.
func (e *Env) canWait(calmAt time.Time) bool {
	age := time.Since(calmAt)
	return age < failpoint.Period(whileCalm) || age < whileBusy && e.Busy()
}

// Shard is one managed shard of one plane.
type Shard struct {
	*Env
	Namespace string
	// Plane and Generation identify the spec that this was made from.
	Plane      string
	Generation int64
	// Built is the shard's part of the record, and Shard the same with the spec's update strategy.
	Built record.Shard
	Shard shard.Shard
	// Desired is nil while the spec is not acted on.
	Desired *shard.Shard
	// Basis is handed back with each look, and Applied says that the objects have had this spec.
	Basis    string
	Applied  bool
	Identity record.Identity
	TLS      func() *tls.Config
	// Kubeconfig is an administrator's, for the hosted API.
	Kubeconfig []byte
	// CutOff is what credentials.CutOff says of the shard.
	CutOff time.Time
	// Record is the plane's as the pass found it, and Recover the latest request to rebuild the shard.
	Record  *record.Record
	Recover string
	Policy  heal.Policy
	// Full marks the members whose volumes had no room at the last look.
	Full [shard.MaxReplicas]bool
	// Urgent lets members restart during a move.
	Urgent bool
	// Event records an Event on the plane.
	Event func(kind, reason, message string)
}

func (s Shard) cluster() etcdcluster.Cluster {
	return etcdcluster.Cluster{Members: plane.PodMembers(s.Shard, s.Namespace), TLS: s.TLS(), Dial: s.Dial.Members(s.Namespace)}
}

func (s Shard) lock(purpose string) maintenance.Lock {
	return maintenance.Lock{Leases: s.Leases, Namespace: s.Namespace, Name: s.Shard.Names().Lease, Holder: s.Holder + "/" + purpose}
}

func (s Shard) tell(kind, reason, format string, args ...any) {
	s.Event(kind, reason, fmt.Sprintf("shard %s: %s", s.Shard.Name, fmt.Sprintf(format, args...)))
}

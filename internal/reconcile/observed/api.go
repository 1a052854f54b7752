package observed

import (
	"slices"
	"strings"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
)

// API is what a visit to the hosted API found.
type API struct {
	// Serving identifies the apiservers and controllers that were ready then.
	Serving Serving
	Problem string
	// Configured is true when the API holds what the plane itself needs in it, or keeps refusing that.
	Configured bool
	// Hosted is what it holds for its workers.
	Hosted Hosted
	// AddOns is how the pods on those fare.
	AddOns guest.Health
	// Named has the exposure's names, between commas, once every ready apiserver shows them.
	Named string
	// Version is what an apiserver says that it is, such as v1.34.
	Version string
	// Published are the bundles that it has been told of.
	Published Bundles
	// Reached is true when an apiserver was asked about the unmanaged shards. Unreachable then
	// names, between commas, those that it cannot use.
	Reached     bool
	Unreachable string
	// Reconnected is the Returned of the latest outage after which every apiserver was tried.
	// Unserved says what one of them still fails to read.
	Reconnected time.Time
	Unserved    string
	Leaders     Leaders
	Unmatched   Unmatched
}

// Unmatched has, between commas, the entries for custom kinds that no CRD defines, and those that another server stores.
type Unmatched struct{ Undefined, Aggregated string }

// Serving changes whenever an apiserver or a controller begins or ceases to serve.
type Serving uint64

// Reaches reports whether the apiserver can use an unmanaged shard.
func (a API) Reaches(shard string) bool {
	return a.Reached && !slices.Contains(strings.Split(a.Unreachable, ","), shard)
}

// Bundles are the CAs, in PEM, that aggregated APIs are to trust.
type Bundles struct{ Clients, FrontProxy string }

// Hosted is how the objects of package guest stand.
type Hosted struct {
	// Digest is that of the last input that was applied whole, and At when that was.
	Digest string
	At     time.Time
	// Tried is the digest of the last input that was applied, or that kept failing for Problem.
	Tried, Problem string
	FailingSince   time.Time
	// AddOns is an array so that results can be compared. The entries of those that are off are empty.
	AddOns [3]v1alpha1.AddOnStatus
}

// Leaders is the zero value while each controller that runs holds its Lease.
type Leaders struct {
	// Problem names the one that does not, and has not Since.
	Problem string
	Since   time.Time
	// Lasting is true once that is more than a handover.
	Lasting bool
	// Renewals are the Leases' as they were last read. One that changes is held, whatever the clocks say.
	Renewals [2]time.Time
}

// Rewriting is how one attempt to store every Secret again has ended.
type Rewriting struct {
	Round   encryption.Round
	Failure string
	// Refusals counts the attempts in a row that the apiserver has turned down.
	Refusals int
}

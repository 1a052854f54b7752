package tend

import (
	"context"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/jobs"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/failpoint"
)

// reapplyAfter is how long the hosted cluster's objects may stay as somebody has changed them.
const reapplyAfter = 10 * time.Minute

// Hosted is how the objects of package guest stand.
type Hosted struct {
	// Basis is that of the last input that was applied whole, and At when that was.
	Basis string
	At    time.Time
	// Tried is the Basis of the last attempt, and Problem why that failed, if it did.
	Tried, Problem string
	// addOns is an array so that reports can be compared.
	addOns [3]v1alpha1.AddOnStatus
}

// AddOns lists those that are on.
func (h Hosted) AddOns() []v1alpha1.AddOnStatus {
	return slices.DeleteFunc(h.addOns[:], func(a v1alpha1.AddOnStatus) bool { return a.Name == "" })
}

func (h Hosted) keep(ctx context.Context, admin *rest.Config, in guest.Input) Hosted {
	if h.Basis == in.Basis() && h.Problem == "" && time.Since(h.At) < failpoint.Period(reapplyAfter) {
		return h
	}
	addOns, err := guest.Apply(ctx, admin, in)
	if err != nil {
		h.Tried, h.Problem = in.Basis(), err.Error()
		return h
	}
	h = Hosted{Basis: in.Basis(), Tried: in.Basis(), At: time.Now()}
	copy(h.addOns[:], addOns)
	return h
}

// allNamed reports whether every ready apiserver shows a certificate that has the names.
func (a API) allNamed(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return !slices.ContainsFunc(a.Pods, func(pod client.ObjectKey) bool { return !a.named(ctx, pod) })
}

func (a API) named(ctx context.Context, pod client.ObjectKey) bool {
	admin, hangUp, err := a.Dial.API(a.Kubeconfig, pod)
	if err != nil {
		return false
	}
	defer hangUp()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, admin.Host+"/livez/ping", nil)
	if err != nil {
		return false
	}
	response, err := admin.Transport.RoundTrip(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close() // only the handshake matters
	shown := response.TLS.PeerCertificates[0]
	return !slices.ContainsFunc(a.Names, func(name string) bool { return shown.VerifyHostname(name) != nil })
}

// Rewriting is how one round of the Rewrite job has ended.
type Rewriting struct{ Round, Failure string }

// Rewrite returns the job that has every Secret stored with the newest key.
func (a API) Rewrite(round string) jobs.Job[Rewriting] {
	return func(ctx context.Context, _ Rewriting) (Rewriting, time.Duration) {
		if len(a.Pods) == 0 {
			return Rewriting{round, "no apiserver is ready"}, whileFailing
		}
		admin, hangUp, err := a.Dial.API(a.Kubeconfig, a.Pods[0])
		if err == nil {
			defer hangUp()
			admin.Timeout = time.Minute
			err = encryption.Rewrite(ctx, admin)
		}
		if err != nil {
			return Rewriting{round, err.Error()}, whileFailing
		}
		return Rewriting{Round: round}, 0
	}
}

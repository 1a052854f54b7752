package tend

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/jobs"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/plane"
)

// API is the apiservers of one plane.
type API struct {
	*Env
	// Plane needs only its namespace and shards.
	Plane      *plane.Plane
	Kubeconfig []byte
	// Pods are those that are ready. A job lives as long as its plane, so it holds only their names.
	Pods []client.ObjectKey
	// Guest is nil while the plane must not be changed.
	Guest *guest.Input
	// Names are those that every apiserver's certificate is to have.
	Names []string
	// Publish is set at the end of a rotation.
	Publish Bundles
}

// Bundles are the authorities, in PEM, that aggregated APIs are to trust.
type Bundles struct{ Clients, FrontProxy string }

// APIReport is what a visit to the hosted API found.
type APIReport struct {
	// Configured is true when the API holds what the plane itself needs in it.
	Configured bool
	// Hosted is what it holds for its workers.
	Hosted Hosted
	// AddOns is how the pods on those fare.
	AddOns guest.Health
	// Named has the Names, between commas, once every ready apiserver shows them.
	Named string
	// Version is what an apiserver says that it is, such as v1.34.
	Version string
	// Published is the Publish that was carried out.
	Published Bundles
	Problem   string
	// Reached is true when an apiserver was asked about the unmanaged shards. Unreachable then
	// names, between commas, those that it cannot use.
	Reached     bool
	Unreachable string
}

// Reaches reports whether the apiserver can use an unmanaged shard.
func (r APIReport) Reaches(shard string) bool {
	return r.Reached && !slices.Contains(strings.Split(r.Unreachable, ","), shard)
}

// Visit returns the job that configures the hosted API, and asks it about unmanaged shards. The operator
// never dials those itself: a spec must not be able to aim it at an address.
func (a API) Visit() jobs.Job[APIReport] {
	var calmAt time.Time
	return func(ctx context.Context, report APIReport) (_ APIReport, again time.Duration) {
		if a.canWait(calmAt) {
			return report, whileSettled
		}
		calmAt = time.Time{}
		if report, again = a.round(ctx, report); again == whileCalm {
			calmAt = time.Now()
		}
		return report, again
	}
}

func (a API) round(ctx context.Context, previous APIReport) (APIReport, time.Duration) {
	report := APIReport{Problem: "no apiserver is ready", Hosted: previous.Hosted, AddOns: previous.AddOns}
	for _, pod := range a.Pods {
		var err error
		if report, err = a.visit(ctx, pod, previous); err == nil {
			break
		}
		report.Problem = fmt.Sprintf("%s: %v", pod.Name, err)
	}
	if report.Named = previous.Named; report.Problem == "" && report.Named != strings.Join(a.Names, ",") {
		if !a.allNamed(ctx) {
			return report, 2 * whileChanging // kubelet has yet to update their files
		}
		report.Named = strings.Join(a.Names, ",")
	}
	if report.Problem != "" || report.Unreachable != "" || report.Hosted.Problem != "" {
		return report, whileFailing
	}
	// Add-ons that were just changed may still run their former pods.
	addOnsAtRest := report.AddOns == guest.Health{} && report.Hosted.Basis == previous.Hosted.Basis
	if a.Plane.Managed() && addOnsAtRest && (a.Guest == nil || !a.Guest.Plane.Record.Upgrading()) {
		return report, whileCalm // its pods tell whether it serves
	}
	return report, whileSettled
}

func (a API) visit(ctx context.Context, pod client.ObjectKey, previous APIReport) (report APIReport, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	report.Hosted, report.AddOns = previous.Hosted, previous.AddOns
	admin, hangUp, err := a.Dial.API(a.Kubeconfig, pod)
	if err != nil {
		return report, err
	}
	defer hangUp()
	api, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return report, err
	}
	if !a.Plane.Managed() {
		if report.Unreachable, err = a.unreachable(ctx, api.RESTClient()); err != nil {
			return report, err
		}
		report.Reached = true
	}
	if a.Guest != nil {
		if err := guest.IsolateShards(ctx, api.FlowcontrolV1(), a.Plane.Shards); err != nil {
			return report, err
		}
		report.Configured, report.Hosted = true, previous.Hosted.keep(ctx, admin, *a.Guest)
		if a.Guest.Plane.Record.Upgrading() {
			if report.Version, err = minorVersion(ctx, api.RESTClient()); err != nil {
				return report, err
			}
		}
	}
	if a.Publish != (Bundles{}) {
		if err := guest.Publish(ctx, api.CoreV1(), []byte(a.Publish.Clients), []byte(a.Publish.FrontProxy)); err != nil {
			return report, err
		}
		report.Published = a.Publish
	}
	// It is no fault of the plane's if this fails, as it does while the shard of Pods is away.
	lookCtx, cancelLook := context.WithTimeout(ctx, 5*time.Second)
	defer cancelLook()
	if health, err := guest.Look(lookCtx, admin); err == nil {
		report.AddOns = health
	}
	return report, nil
}

func minorVersion(ctx context.Context, api rest.Interface) (string, error) {
	var info apiversion.Info
	body, err := api.Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	return "v" + info.Major + "." + strings.TrimSuffix(info.Minor, "+"), err
}

func (a API) unreachable(ctx context.Context, api rest.Interface) (string, error) {
	var names []string
	for _, s := range a.Plane.Shards {
		switch err := api.Get().AbsPath(kubeflags.ShardCheckPath(a.Plane, s)).MaxRetries(0).Do(ctx).Error(); {
		case err == nil:
		case apierrors.IsNotFound(err): // this version has no check for each override; the shard answered at its start
		case apierrors.IsInternalError(err):
			names = append(names, s.Name)
		default:
			return "", fmt.Errorf("ask about shard %s: %w", s.Name, err)
		}
	}
	return strings.Join(names, ","), nil
}

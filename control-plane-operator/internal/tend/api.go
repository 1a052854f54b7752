package tend

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	flowcontrol "k8s.io/client-go/kubernetes/typed/flowcontrol/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/guest"
	"github.com/shardplane/shardplane/internal/kubeflags"
	"github.com/shardplane/shardplane/internal/plane"
)

// API is the apiservers of one plane.
type API struct {
	*Env
	// Plane needs only its namespace and shards.
	Plane      *plane.Plane
	Kubeconfig []byte
	Pods       []*corev1.Pod
	// Configure is false while the plane must not be changed.
	Configure bool
	// Publish is set at the end of a rotation.
	Publish Bundles
}

// APIReport is what a visit to the hosted API found.
type APIReport struct {
	// Configured is true when the API holds what package guest keeps in it.
	Configured bool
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

// Visit is the job that configures the hosted API, and asks it about unmanaged shards. The operator
// never dials those itself: a spec must not be able to aim it at an address.
func (a API) Visit(ctx context.Context, _ APIReport) (APIReport, time.Duration) {
	report := APIReport{Problem: "no apiserver is ready"}
	for _, pod := range a.Pods {
		if !ready(pod) {
			continue
		}
		var err error
		if report, err = a.visit(ctx, pod); err == nil {
			break
		}
		report.Problem = fmt.Sprintf("%s: %v", pod.Name, err)
	}
	if report.Problem != "" || report.Unreachable != "" {
		return report, whileFailing
	}
	return report, whileSettled
}

func (a API) visit(ctx context.Context, pod *corev1.Pod) (report APIReport, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	admin, err := clientcmd.RESTConfigFromKubeConfig(a.Kubeconfig)
	if err != nil {
		return report, err
	}
	tls, err := rest.TLSConfigFor(admin)
	if err != nil {
		return report, err
	}
	transport := &http.Transport{TLSClientConfig: tls, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return a.Dial(ctx, client.ObjectKeyFromObject(pod), strconv.Itoa(plane.APIServerPort))
	}}
	defer transport.CloseIdleConnections()
	config, web := &rest.Config{Host: admin.Host, QPS: -1}, &http.Client{Transport: transport}
	api, err := flowcontrol.NewForConfigAndClient(config, web)
	if err != nil {
		return report, err
	}
	if !a.Plane.Managed() {
		if report.Unreachable, err = a.unreachable(ctx, api.RESTClient()); err != nil {
			return APIReport{}, err
		}
		report.Reached = true
	}
	if a.Configure {
		err = guest.Ensure(ctx, api, a.Plane)
		report.Configured = err == nil
	}
	if err == nil && a.Publish != (Bundles{}) {
		if err = a.Publish.publish(ctx, config, web); err == nil {
			report.Published = a.Publish
		}
	}
	return report, err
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

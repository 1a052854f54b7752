package layout

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// requestTimeout is above the two seconds that kube-apiserver gives its own check of etcd.
const requestTimeout = 5 * time.Second

var failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+)`)

// AdminKubeconfig is the path of the plane's own copy of the kubeconfig, which no user edits.
func (d Dir) AdminKubeconfig() string {
	return d.PKI().Path(credentials.Admin, credentials.KubeconfigFile)
}

// Admin returns a configuration for short requests, with every right.
func (d Dir) Admin() (*rest.Config, error) {
	kubeconfig, err := credentials.SuperAdminKubeconfig(context.Background(), d.PKI())
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Timeout, config.QPS = requestTimeout, -1
	return config, nil
}

// API returns an administrator's client for short requests.
func (p *Plane) API() (kubernetes.Interface, error) {
	config, err := p.Dir.Admin()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

// Probe returns nil when one of the Programs says that it serves.
func (p *Plane) Probe(ctx context.Context, program string) error {
	return p.ProbeAt(ctx, program, p.URL(program))
}

// ProbeAt is Probe for one of several processes of a program.
func (p *Plane) ProbeAt(ctx context.Context, program, url string) error {
	config, err := p.Dir.Admin()
	if err != nil {
		return err
	}
	path := kubeflags.ReadyPath(p.Plane)
	if program != kubebin.APIServer {
		// A controller would ask the apiserver about any client that has a name.
		config, path = rest.AnonymousClientConfig(config), "/healthz"
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%s does not answer at %s", program, url)
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body) // the status decides; the body only explains
	if response.StatusCode == http.StatusOK {
		return nil
	}
	var failed []string
	for _, match := range failedCheck.FindAllSubmatch(body, -1) {
		failed = append(failed, string(match[1]))
	}
	if len(failed) == 0 {
		return fmt.Errorf("%s answers its probe with %s", program, response.Status)
	}
	return fmt.Errorf("%s fails its checks %s", program, strings.Join(failed, ", "))
}

// CheckServing returns nil when a shard has a quorum and, if it is managed, holds this plane's data.
func (p *Plane) CheckServing(ctx context.Context, s shard.Shard) error {
	var want *record.Identity
	if s.Managed() {
		want = new(p.Identity(s))
	}
	cluster, err := p.Cluster(s)
	if err == nil {
		err = cluster.CheckServing(ctx, want)
	}
	if err != nil {
		return fmt.Errorf("shard %s: %w", s.Name, err)
	}
	return nil
}

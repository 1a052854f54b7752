// Package admin is what Shardplane asks of one of a plane's apiservers, as its administrator.
package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
)

// Client talks to one apiserver.
type Client struct {
	config *rest.Config
	api    kubernetes.Interface
	hangUp func()
}

// New returns a client whose Close calls hangUp.
func New(config *rest.Config, hangUp func()) (*Client, error) {
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		hangUp()
		return nil, err
	}
	return &Client{config: config, api: api, hangUp: hangUp}, nil
}

// Close ends the client's connections.
func (c *Client) Close() { c.hangUp() }

// IsolateShards gives each shard's kinds a priority level of their own.
func (c *Client) IsolateShards(ctx context.Context, shards []shard.Shard) error {
	return guest.IsolateShards(ctx, c.api.FlowcontrolV1(), shards)
}

// BindAdmins gives the administrator's kubeconfig its rights.
func (c *Client) BindAdmins(ctx context.Context) error {
	return guest.BindAdmins(ctx, c.api.RbacV1().ClusterRoleBindings())
}

// ApplyAddOns makes the hosted cluster hold the objects for its workers.
func (c *Client) ApplyAddOns(ctx context.Context, in guest.Input) ([]v1alpha1.AddOnStatus, error) {
	return guest.Apply(ctx, c.config, in)
}

// AddOnHealth says how their pods fare.
func (c *Client) AddOnHealth(ctx context.Context) (guest.Health, error) {
	return guest.Observe(ctx, c.config)
}

// Publish tells aggregated APIs which CAs to trust.
func (c *Client) Publish(ctx context.Context, clients, frontProxy []byte) error {
	return guest.Publish(ctx, c.api.CoreV1(), clients, frontProxy)
}

// RewriteSecrets has every Secret stored with the newest key.
func (c *Client) RewriteSecrets(ctx context.Context) error {
	config := rest.CopyConfig(c.config)
	config.Timeout = time.Minute
	return encryption.Rewrite(ctx, config)
}

// MinorVersion is what the apiserver says that it is, such as v1.34.
func (c *Client) MinorVersion(ctx context.Context) (string, error) {
	var info apiversion.Info
	body, err := c.api.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	return "v" + info.Major + "." + strings.TrimSuffix(info.Minor, "+"), err
}

// Unreachable names the shards that fail the apiserver's own checks. Behind the router, it has one only for the default shard.
func (c *Client) Unreachable(ctx context.Context, p *plane.Plane) (names []string, _ error) {
	for _, s := range p.Shards {
		if p.Routed && s.Name != shard.Default {
			if c.ReadKinds(ctx, p.Record, s.Name) != nil {
				names = append(names, s.Name)
			}
			continue
		}
		check := c.api.Discovery().RESTClient().Get().AbsPath(kubeflags.ShardCheckPath(p, s))
		switch err := check.MaxRetries(0).Do(ctx).Error(); {
		case err == nil:
		case apierrors.IsNotFound(err): // this version has no check for each override; the shard answered at its start
		case apierrors.IsInternalError(err):
			names = append(names, s.Name)
		default:
			return nil, fmt.Errorf("ask about shard %s: %w", s.Name, err)
		}
	}
	return names, nil
}

// HasNames reports whether the apiserver shows a certificate for all the names.
func (c *Client) HasNames(ctx context.Context, names []string) bool {
	web, err := rest.HTTPClientFor(c.config)
	if err != nil {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.config.Host+"/livez/ping", nil)
	if err != nil {
		return false
	}
	response, err := web.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close() // only the handshake matters
	shown := response.TLS.PeerCertificates[0]
	return !slices.ContainsFunc(names, func(name string) bool { return shown.VerifyHostname(name) != nil })
}

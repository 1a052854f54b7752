package tend

import (
	"context"
	"net/http"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/guest"
)

// Bundles are the authorities, in PEM, that aggregated APIs are to trust.
type Bundles struct{ Clients, FrontProxy string }

func (b Bundles) publish(ctx context.Context, config *rest.Config, web *http.Client) error {
	api, err := corev1client.NewForConfigAndClient(config, web)
	if err != nil {
		return err
	}
	return guest.Publish(ctx, api, []byte(b.Clients), []byte(b.FrontProxy))
}

package remote

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/status"
)

const pageSize = 500

// List returns the planes of a namespace, or of all, by their status alone. It asks for nothing but the
// pages of one list: no discovery, and no member.
func List(ctx context.Context, config *rest.Config, namespace, selector string) (status.Fleet, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.QPS = "/apis", &v1alpha1.GroupVersion, -1
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	api, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	var fleet status.Fleet
	for options := (metav1.ListOptions{LabelSelector: selector, Limit: pageSize}); ; {
		var page v1alpha1.HostedControlPlaneList
		err := api.Get().Namespace(namespace).Resource("hostedcontrolplanes").VersionedParams(&options, runtime.NewParameterCodec(scheme)).Do(ctx).Into(&page)
		switch {
		case apierrors.IsNotFound(err):
			return nil, errNoCRD
		case apierrors.IsForbidden(err) && namespace == "":
			return nil, fmt.Errorf("%w; name a namespace with -n", err)
		case err != nil:
			return nil, err
		}
		for i := range page.Items {
			fleet = append(fleet, status.Summarize(&page.Items[i]))
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return fleet, nil
		}
	}
}

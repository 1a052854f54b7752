package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Certify asks the operator. It needs only the rights to create and get KubeconfigRequests.
func (p *Plane) Certify(ctx context.Context, spec v1alpha1.KubeconfigRequestSpec) (v1alpha1.KubeconfigRequestStatus, error) {
	spec.Plane = p.key.Name
	request := &v1alpha1.KubeconfigRequest{ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, GenerateName: p.key.Name + "-"}, Spec: spec}
	if err := p.client.Create(ctx, request); meta.IsNoMatchError(err) {
		return request.Status, errors.New("this cluster has no KubeconfigRequest CRD; run `shardplane install`, or pass --dir for a local plane")
	} else if err != nil {
		return request.Status, err
	}
	pauses := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.5, Steps: 10}.DelayFunc()
	err := pauses.Until(ctx, false, true, func(ctx context.Context) (bool, error) {
		err := p.client.Get(ctx, client.ObjectKeyFromObject(request), request)
		return request.Status.Phase != "", err
	})
	switch {
	case err != nil:
		return request.Status, fmt.Errorf("no operator has answered KubeconfigRequest %s: %w", request.Name, cmp.Or(context.Cause(ctx), err))
	case request.Status.Phase == v1alpha1.RequestFailed:
		return request.Status, errors.New(request.Status.Message)
	}
	return request.Status, nil
}

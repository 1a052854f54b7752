package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Certificates returns the state of the plane's authorities, unless the operator is not acting on the plane.
func (p *Plane) Certificates(ctx context.Context) (v1alpha1.CertificatesStatus, error) {
	hcp, err := p.rotatable(ctx)
	if err != nil {
		return v1alpha1.CertificatesStatus{}, err
	}
	return hcp.Status.Certificates, nil
}

// Encryption does the same for the key of its Secrets.
func (p *Plane) Encryption(ctx context.Context) (v1alpha1.EncryptionStatus, error) {
	hcp, err := p.rotatable(ctx)
	if err != nil {
		return v1alpha1.EncryptionStatus{}, err
	}
	if hcp.Spec.Quiesced {
		err = errors.New("no rotation can go on: the plane is quiesced")
	}
	return hcp.Status.Encryption, err
}

func (p *Plane) rotatable(ctx context.Context) (*v1alpha1.HostedControlPlane, error) {
	hcp, err := p.get(ctx)
	if err != nil {
		return nil, err
	}
	if why := standstill(hcp); why != nil && why.Phase != v1alpha1.RolloutProgressing {
		return nil, fmt.Errorf("no rotation can go on: %s", why.Message)
	}
	return hcp, nil
}

// Annotate adds to the plane's annotations in one write.
func (p *Plane) Annotate(ctx context.Context, annotations map[string]string) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	if err != nil {
		return err
	}
	hcp := &v1alpha1.HostedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, Name: p.key.Name}}
	return p.client.Patch(ctx, hcp, client.RawPatch(types.MergePatchType, patch))
}

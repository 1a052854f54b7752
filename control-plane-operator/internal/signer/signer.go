// Package signer answers KubeconfigRequests, so that nobody needs a CA's key to get a client certificate.
package signer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
)

const (
	// keepFailed is how long a refusal can be read.
	keepFailed = time.Hour
	// keepExpired lets the sender read a certificate that lasts only seconds.
	keepExpired = 10 * time.Second
)

type signer struct{ *podruntime.Env }

// Setup adds the controller to mgr.
func Setup(mgr ctrl.Manager, env *podruntime.Env) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.KubeconfigRequest{}).Complete(signer{env})
}

func (s signer) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var request v1alpha1.KubeconfigRequest
	if err := s.Client.Get(ctx, req.NamespacedName, &request); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if request.Status.Phase == "" {
		return s.answer(ctx, &request)
	}
	if left := time.Until(request.Status.ExpirationTime.Add(keepExpired)); left > 0 {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(s.Client.Delete(ctx, &request, client.Preconditions{UID: &request.UID}))
}

func (s signer) answer(ctx context.Context, request *v1alpha1.KubeconfigRequest) (ctrl.Result, error) {
	spec, hcp := request.Spec, &v1alpha1.HostedControlPlane{}
	key := client.ObjectKey{Namespace: request.Namespace, Name: spec.Plane}
	switch err := s.Live.Get(ctx, key, hcp); {
	case apierrors.IsNotFound(err):
		return s.refuse(ctx, request, fmt.Errorf("namespace %s has no HostedControlPlane %s", key.Namespace, key.Name))
	case err != nil:
		return ctrl.Result{}, err
	case apierrors.IsNotFound(s.Client.Get(ctx, key, &v1alpha1.HostedControlPlane{})):
		return ctrl.Result{RequeueAfter: time.Second}, nil // it is another operator's, or has only just been made
	case hcp.Status.Kubeconfig == nil: // any keys in the namespace are another plane's
		return s.refuse(ctx, request, credentials.ErrNoKeys)
	}
	runtime := s.Of(hcp)
	authority, err := credentials.ReadClientSigner(ctx, runtime.Secrets())
	if err != nil && !errors.Is(err, credentials.ErrNoKeys) {
		return ctrl.Result{}, err
	}
	if err == nil {
		request.Status, err = authority.Answer(spec, time.Now())
	}
	if err != nil {
		return s.refuse(ctx, request, err)
	}
	request.Status.Server = cmp.Or(hcp.Status.Endpoint, plane.APIServerURL(hcp.Namespace))
	if err := s.Client.Status().Update(ctx, request); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	runtime.Event(corev1.EventTypeNormal, "KubeconfigIssued", fmt.Sprintf("KubeconfigRequest %s: user %q in the groups %q, until %s",
		request.Name, spec.User, spec.Groups, request.Status.ExpirationTime.UTC().Format(time.RFC3339)))
	return ctrl.Result{}, nil
}

func (s signer) refuse(ctx context.Context, request *v1alpha1.KubeconfigRequest, cause error) (ctrl.Result, error) {
	request.Status = v1alpha1.KubeconfigRequestStatus{
		Phase: v1alpha1.RequestFailed, Message: cause.Error(), ExpirationTime: metav1.NewTime(time.Now().Add(keepFailed)),
	}
	return ctrl.Result{}, client.IgnoreNotFound(s.Client.Status().Update(ctx, request))
}

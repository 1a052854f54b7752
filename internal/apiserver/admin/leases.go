package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Lease is a controller's. It is the zero value if nobody holds it.
type Lease struct {
	Renewed time.Time
	// Term is how long another controller waits for it once it is no longer renewed.
	Term time.Duration
}

// Lease reads the one that has the program's name.
func (c *Client) Lease(ctx context.Context, program string) (Lease, error) {
	lease, err := c.api.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, program, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return Lease{}, nil
	case err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil:
		return Lease{}, err
	}
	return Lease{Renewed: lease.Spec.RenewTime.Time, Term: time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second}, nil
}

// LeaseRefusal says why the apiserver would refuse a write of a controller's Lease, if it would. It changes nothing.
func (c *Client) LeaseRefusal(ctx context.Context, program string) string {
	lease := fmt.Sprintf(`{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"name":%q},"spec":{"holderIdentity":"dry-run"}}`, program)
	dryRun := metav1.PatchOptions{FieldManager: "shardplane", Force: new(true), DryRun: []string{metav1.DryRunAll}}
	_, err := c.api.CoordinationV1().Leases(metav1.NamespaceSystem).Patch(ctx, program, types.ApplyPatchType, []byte(lease), dryRun)
	if !Refused(err) {
		return ""
	}
	return err.Error()
}

// HasDefaultAccount reports whether pods can be made in the default namespace.
func (c *Client) HasDefaultAccount(ctx context.Context) bool {
	_, err := c.api.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	return err == nil
}

// Refused reports whether the apiserver was reached and said no, as it does for a tenant's policy or webhook.
func Refused(err error) bool {
	var answer apierrors.APIStatus
	overloaded := apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsTooManyRequests(err)
	return errors.As(err, &answer) && !overloaded
}

package tenant

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// CheckAddresses returns an error unless each Service has an address that is reserved for it, and no other is reserved.
func CheckAddresses(ctx context.Context, api kubernetes.Interface) error {
	services, err := api.CoreV1().Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	addresses, err := api.NetworkingV1().IPAddresses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	owners := map[string]string{}
	for _, a := range addresses.Items {
		owners[a.Name] = a.Spec.ParentRef.Name
	}
	for _, s := range services.Items {
		if owners[s.Spec.ClusterIP] != s.Name {
			err = errors.Join(err, fmt.Errorf("service %s has %s, which is reserved for %q", s.Name, s.Spec.ClusterIP, owners[s.Spec.ClusterIP]))
		}
		delete(owners, s.Spec.ClusterIP)
	}
	if len(owners) > 0 {
		err = errors.Join(err, fmt.Errorf("no Service has the addresses %v", owners))
	}
	return err
}

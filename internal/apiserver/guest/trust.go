package guest

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Where kube-apiserver tells aggregated APIs whom to trust.
const (
	authenticationMap = "extension-apiserver-authentication"
	clientsKey        = "client-ca-file"
	frontProxyKey     = "requestheader-client-ca-file"
)

// Publish makes aggregated APIs trust exactly these bundles. kube-apiserver only ever adds to what
// they trust, so an authority that was rotated out would stay until it expires.
func Publish(ctx context.Context, api corev1client.ConfigMapsGetter, clients, frontProxy []byte) error {
	maps := api.ConfigMaps(metav1.NamespaceSystem)
	have, err := maps.Get(ctx, authenticationMap, metav1.GetOptions{})
	if err == nil && (have.Data[clientsKey] != string(clients) || have.Data[frontProxyKey] != string(frontProxy)) {
		if have.Data == nil {
			have.Data = map[string]string{}
		}
		have.Data[clientsKey], have.Data[frontProxyKey] = string(clients), string(frontProxy)
		_, err = maps.Update(ctx, have, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("ConfigMap %s: %w", authenticationMap, err)
	}
	return nil
}

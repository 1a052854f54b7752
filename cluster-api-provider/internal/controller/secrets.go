package controller

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

// copyLabel is on the Secrets that were copied to a plane's namespace.
const copyLabel = "shardplane.io/copied"

// publish gives Cluster API the plane's kubeconfig, its CA and, once the API serves there, its endpoint.
func (p *pass) publish(ctx context.Context) error {
	if p.plane == nil || p.plane.Status.Kubeconfig == nil || p.plane.Status.Endpoint == "" {
		return nil
	}
	store := kubestore.Store{Namespace: p.plane.Namespace, Client: p.client, Live: p.live, Uncached: true}
	admin, adminErr := store.Supplied(ctx, credentials.Admin)
	signer, signerErr := credentials.ReadClientSigner(ctx, store)
	if err := errors.Join(adminErr, signerErr); err != nil {
		return err
	}
	if err := errors.Join(
		p.keepSecret(ctx, "kubeconfig", map[string][]byte{"value": admin[credentials.KubeconfigFile]}),
		// The kubeadm bootstrap provider wants the key, even for workers. They pin every authority in the bundle.
		p.keepSecret(ctx, "ca", map[string][]byte{corev1.TLSCertKey: signer.Bundle(), corev1.TLSPrivateKeyKey: signer.Key}),
	); err != nil || !servesAtEndpoint(p.plane) {
		return err
	}
	endpoint, err := parseEndpoint(p.plane.Status.Endpoint)
	if err == nil {
		err = p.edit(ctx, func(c *controlplanev1.ShardplaneControlPlane) { c.Spec.ControlPlaneEndpoint = endpoint })
	}
	p.published = err == nil
	return err
}

func parseEndpoint(endpoint string) (clusterv1.APIEndpoint, error) {
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return clusterv1.APIEndpoint{}, err
	}
	port, err := strconv.ParseUint(parsed.Port(), 10, 16)
	return clusterv1.APIEndpoint{Host: parsed.Hostname(), Port: int32(port)}, err
}

func (p *pass) keepSecret(ctx context.Context, purpose string, data map[string][]byte) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.cluster.Namespace, Name: p.cluster.Name + "-" + purpose}}
	_, err := controllerutil.CreateOrUpdate(ctx, p.client, secret, func() error {
		if secret.UID != "" && secret.Annotations[ownerAnnotation] == "" {
			return errors.New("it was made by someone else, and may hold the only copy of a key; rename or delete it")
		}
		secret.Type, secret.Data = clusterv1.ClusterSecretType, data
		metav1.SetMetaDataLabel(&secret.ObjectMeta, clusterv1.ClusterNameLabel, p.cluster.Name)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, ownerAnnotation, ownerOf(p.controlPlane))
		return controllerutil.SetControllerReference(p.controlPlane, secret, p.client.Scheme())
	})
	return aboutSecret(secret.Name, err)
}

// copySecrets makes the plane's namespace hold those that the spec lists, and no other copy.
func (p *pass) copySecrets(ctx context.Context) error {
	namespace, names := planeKey(p.controlPlane).Namespace, p.controlPlane.Spec.Secrets
	var copies corev1.SecretList
	errs := []error{p.client.List(ctx, &copies, client.InNamespace(namespace), client.HasLabels{copyLabel})}
	for _, secret := range copies.Items {
		if !slices.Contains(names, secret.Name) {
			errs = append(errs, client.IgnoreNotFound(p.client.Delete(ctx, &secret)))
		}
	}
	for _, name := range names {
		errs = append(errs, aboutSecret(name, p.copySecret(ctx, name, namespace)))
	}
	return errors.Join(errs...)
}

func (p *pass) copySecret(ctx context.Context, name, to string) error {
	var source corev1.Secret
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: p.controlPlane.Namespace, Name: name}, &source); err != nil {
		return fmt.Errorf("spec.secrets lists it: %w", err)
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: to, Name: name}}
	_, err := controllerutil.CreateOrUpdate(ctx, p.client, secret, func() error {
		if secret.UID != "" && secret.Labels[copyLabel] == "" {
			return errors.New("the plane has one of that name; give yours another")
		}
		secret.Type, secret.Data = source.Type, source.Data
		metav1.SetMetaDataLabel(&secret.ObjectMeta, copyLabel, "true")
		return nil
	})
	return err
}

func aboutSecret(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the Secret %s: %w", name, err)
}

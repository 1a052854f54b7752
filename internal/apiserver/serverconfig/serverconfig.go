// Package serverconfig writes kube-apiserver's configuration files, for pods and processes alike: encryption,
// egress, authentication and audit. They are one item of package credentials, so a change restarts the apiservers.
package serverconfig

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
)

// UnusableError says why a Secret that the spec names cannot be used.
type UnusableError struct {
	Field, Secret string
	Cause         error
}

func (e *UnusableError) Error() string {
	return fmt.Sprintf("%s: Secret %s: %v", e.Field, e.Secret, e.Cause)
}

// Stores are two ways into the same store.
type Stores struct {
	// Cached may lag. Live is used only to change the keyring.
	Cached, Live credentials.Store
}

// Sync brings the keyring and the files up to date, and adds both to set. It sets the record's Keyring,
// which the caller saves before any apiserver starts. The caller has yet to set KeysIssued for a new plane.
func Sync(ctx context.Context, stores Stores, p *plane.Plane, set credentials.Set) (encryption.Keyring, error) {
	stored, err := encryption.Load(ctx, stores.Cached, p.Record.Keyring)
	if err != nil {
		return stored, err
	}
	ring, err := follow(ctx, stores.Cached, p, stored)
	if err != nil {
		return ring, err
	}
	files, err := render(ctx, stores.Cached, p, ring)
	if err == nil && !ring.Equal(stored) {
		err = encryption.Save(ctx, stores.Live, stored, ring)
	}
	if err == nil {
		err = credentials.Put(ctx, stores.Cached, credentials.ServerConfig, files)
	}
	if err == nil {
		set[credentials.ServerConfig.Name], p.Record.Keyring = files, ring.Serial
	}
	return ring, err
}

// ReadsSecrets reports whether Sync reads a Secret of the user's, whose changes the caller must look for.
func ReadsSecrets(spec *v1alpha1.HostedControlPlaneSpec) bool {
	audit := spec.Configuration.APIServer.Audit
	return spec.Encryption.FormerConfiguration != nil || audit != nil && audit.Webhook != nil && audit.Webhook.SecretName != ""
}

// follow makes the changes to the keyring that wait for no apiserver.
func follow(ctx context.Context, store credentials.Store, p *plane.Plane, ring encryption.Keyring) (encryption.Keyring, error) {
	want := p.Spec.Encryption
	switch {
	case len(ring.Keys) > 0:
	case p.Record.KeysIssued: // its apiservers may run, with no key
		ring = encryption.New(v1alpha1.Encryption{Type: v1alpha1.EncryptNothing}, false)
	default:
		ring = encryption.New(want, p.Record.Restore != nil || !p.Managed())
	}
	if ring = ring.FollowPlugin(want).FollowRestore(p.Record).FollowRebuild(p.Record); want.FormerConfiguration == nil {
		return ring, nil
	}
	ref := want.FormerConfiguration
	files, err := store.Foreign(ctx, credentials.Item{Name: ref.Name, Files: []string{ref.Key}})
	switch {
	case err != nil:
		return ring, fmt.Errorf("%s: %w", ref.Name, err)
	case len(files[ref.Key]) > 0:
		ring, err = ring.AdmitFormer(files[ref.Key])
	case ring.Former == "": // else it has done its work
		err = fmt.Errorf("it does not exist, or has no key %s; put the cluster's EncryptionConfiguration there", ref.Key)
	}
	if err != nil {
		return ring, &UnusableError{Field: "spec.encryption.formerConfiguration", Secret: ref.Name, Cause: err}
	}
	return ring, nil
}

func render(ctx context.Context, store credentials.Store, p *plane.Plane, ring encryption.Keyring) (credentials.Files, error) {
	c, files := p.Spec.Configuration.APIServer, credentials.Files{credentials.SerialFile: []byte(strconv.Itoa(ring.Serial))}
	var errs [5]error
	files[credentials.EncryptionFile], errs[0] = ring.Configuration()
	files[credentials.EgressFile], errs[1] = egress(p)
	files[credentials.AuthenticationFile], errs[2] = authentication(c.Authentication)
	files[credentials.AuditPolicyFile], errs[3] = auditPolicy(c.Audit)
	files[credentials.AuditWebhookFile], errs[4] = auditWebhook(ctx, store, c.Audit)
	for name, contents := range files {
		if contents == nil {
			files[name] = []byte{} // a Secret would drop the key, and a pod mounts each
		}
	}
	return files, errors.Join(errs[:]...)
}

// egress sends connections to kubelets, webhook Services and aggregated APIs through Konnectivity.
func egress(p *plane.Plane) ([]byte, error) {
	if !p.Konnectivity() {
		return nil, nil
	}
	tls := credentials.PodDir.APIServer(p).Tunnel
	return yaml.Marshal(apiserverv1beta1.EgressSelectorConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserverv1beta1.SchemeGroupVersion.String(), Kind: "EgressSelectorConfiguration"},
		EgressSelections: []apiserverv1beta1.EgressSelection{{Name: "cluster", Connection: apiserverv1beta1.Connection{
			ProxyProtocol: apiserverv1beta1.ProtocolHTTPConnect,
			Transport: &apiserverv1beta1.Transport{TCP: &apiserverv1beta1.TCPTransport{
				URL: plane.ProxyURL(p.Namespace), TLSConfig: &apiserverv1beta1.TLSConfig{CABundle: tls.CA, ClientCert: tls.Cert, ClientKey: tls.Key},
			}},
		}}},
	})
}

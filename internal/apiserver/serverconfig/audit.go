package serverconfig

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	auditvalidation "k8s.io/apiserver/pkg/apis/audit/validation"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
)

// The keys of an audit webhook's Secret.
const (
	caKey    = "ca.crt"
	tokenKey = "token"
)

func checkAudit(audit *v1alpha1.Audit) (errs field.ErrorList) {
	if audit == nil {
		return nil
	}
	path := apiServerPath.Child("audit")
	if hook := audit.Webhook; hook != nil {
		if u, err := url.Parse(hook.URL); err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			errs = append(errs, field.Forbidden(path.Child("webhook", "url"), "must be an https URL with no user, query or fragment; put credentials in a Secret"))
		}
		if hook.SecretName != "" && len(validation.IsDNS1123Subdomain(hook.SecretName)) > 0 {
			errs = append(errs, field.Invalid(path.Child("webhook", "secretName"), hook.SecretName, "is no Secret's name"))
		}
	}
	path = path.Child("policy")
	if len(audit.Policy.Raw) > maxBytes {
		return append(errs, field.Forbidden(path, "has more than 64 KiB; shorten it"))
	}
	var internal auditinternal.Policy
	policy, err := decodePolicy(audit.Policy)
	if err == nil {
		err = auditv1.Convert_v1_Policy_To_audit_Policy(&policy, &internal, nil)
	}
	switch {
	case err != nil:
		return append(errs, field.Forbidden(path, err.Error()))
	case len(policy.Rules) == 0:
		return append(errs, field.Required(path.Child("rules"), "list at least one, such as {level: Metadata}"))
	}
	return append(errs, below(path, auditvalidation.ValidatePolicy(&internal))...)
}

func decodePolicy(raw runtime.RawExtension) (auditv1.Policy, error) {
	policy, err := decodeStrictly[auditv1.Policy](raw)
	want := metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Policy"}
	if err == nil && (cmp.Or(policy.APIVersion, want.APIVersion) != want.APIVersion || cmp.Or(policy.Kind, want.Kind) != want.Kind) {
		err = errors.New("is not an audit.k8s.io/v1 Policy; correct its apiVersion and kind, or leave them out")
	}
	policy.TypeMeta = want
	return policy, err
}

func auditPolicy(audit *v1alpha1.Audit) ([]byte, error) {
	if audit == nil {
		return nil, nil
	}
	policy, err := decodePolicy(audit.Policy)
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(policy)
}

// auditWebhook makes the kubeconfig itself. One of the user's could name a program to run, or a file of keys to send.
func auditWebhook(ctx context.Context, store credentials.Store, audit *v1alpha1.Audit) (_ []byte, err error) {
	if audit == nil || audit.Webhook == nil {
		return nil, nil
	}
	var files credentials.Files
	if name := audit.Webhook.SecretName; name != "" {
		if files, err = store.Foreign(ctx, credentials.Item{Name: name, Files: []string{caKey, corev1.TLSCertKey, corev1.TLSPrivateKeyKey, tokenKey}}); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if err := checkWebhookSecret(files); err != nil {
			return nil, &UnusableError{Field: apiServerPath.Child("audit", "webhook", "secretName").String(), Secret: name, Cause: err}
		}
	}
	return credentials.Kubeconfig("audit", clientcmdv1.Cluster{Server: audit.Webhook.URL, CertificateAuthorityData: files[caKey]}, clientcmdv1.AuthInfo{
		ClientCertificateData: files[corev1.TLSCertKey], ClientKeyData: files[corev1.TLSPrivateKeyKey], Token: strings.TrimSpace(string(files[tokenKey])),
	})
}

// checkWebhookSecret finds what would keep kube-apiserver from starting.
func checkWebhookSecret(files credentials.Files) error {
	ca, cert, key := files[caKey], files[corev1.TLSCertKey], files[corev1.TLSPrivateKeyKey]
	if len(ca)+len(cert)+len(key)+len(files[tokenKey]) == 0 {
		return errors.New("it does not exist, or has none of the keys ca.crt, tls.crt and tls.key, and token; create it in the plane's namespace")
	}
	if _, err := certutil.ParseCertsPEM(ca); err != nil && len(ca) > 0 {
		return errors.New("its ca.crt has no certificate in PEM; correct or remove it")
	}
	if _, err := tls.X509KeyPair(cert, key); err != nil && len(cert)+len(key) > 0 {
		return fmt.Errorf("its tls.crt and tls.key are no pair (%w); correct or remove them", err)
	}
	return nil
}

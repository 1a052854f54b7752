package operator

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1/crd"
)

// fieldsOf lists the paths of a schema's fields.
func fieldsOf(path string, schema *apiextensionsv1.JSONSchemaProps) (paths []string) {
	if schema.Items != nil {
		return fieldsOf(path, schema.Items.Schema)
	}
	for name, child := range schema.Properties {
		paths = append(append(paths, path+"."+name), fieldsOf(path+"."+name, &child)...)
	}
	return paths
}

// A Gateway decides for itself whose routes it takes, and a namespace by its own policies whose connections.
func TestASpecNamesOtherNamespacesOnlyWhereTheyCanRefuse(t *testing.T) {
	spec := crd.HostedControlPlane().Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	var named []string
	NewWithT(t).Expect(fieldsOf("spec", &spec)).To(ContainElement(WithTransform(strings.ToLower, ContainSubstring("namespace")), &named))
	NewWithT(t).Expect(named).To(ConsistOf("spec.exposure.gateway.namespace", "spec.egress.allow.inNamespace"))
}

func TestASpecReadsNoSecretOfAnotherNamespace(t *testing.T) {
	startOperator(t)
	neighbour := newTenant(t, "minimal.yaml")
	theirs := &corev1.Secret{ObjectMeta: neighbour.meta("theirs"), Data: etcdClientFiles(neighbour)}
	theirs.Data["tls.crt"], theirs.Data["tls.key"] = theirs.Data["etcd-client.crt"], theirs.Data["etcd-client.key"]
	neighbour.Expect(kube.Create(t.Context(), theirs)).To(Succeed())

	// These are the Secrets that the operator itself reads. Pods mount the others, which Kubernetes keeps to their namespace.
	for field, set := range map[string]func(spec *v1alpha1.HostedControlPlaneSpec, name string){
		"audit": func(spec *v1alpha1.HostedControlPlaneSpec, name string) {
			spec.Configuration.APIServer.Audit = &v1alpha1.Audit{Webhook: &v1alpha1.AuditWebhook{URL: "https://audit.test", SecretName: name}}
			spec.Configuration.APIServer.Audit.Policy.Raw = []byte(`{"rules": [{"level": "None"}]}`)
		},
		"formerConfiguration": func(spec *v1alpha1.HostedControlPlaneSpec, name string) {
			spec.Encryption.FormerConfiguration = &v1alpha1.SecretKeyReference{Name: name, Key: "tls.key"}
		},
		"serviceAccountKey": func(spec *v1alpha1.HostedControlPlaneSpec, name string) {
			spec.Certificates.ServiceAccountKey = &v1alpha1.SecretKeyReference{Name: name, Key: "tls.key"}
		},
		"authorities": func(spec *v1alpha1.HostedControlPlaneSpec, name string) {
			spec.Certificates.Authorities = []v1alpha1.SuppliedAuthority{{Name: "root-ca", SecretName: name}}
		},
		"clientSecret": func(spec *v1alpha1.HostedControlPlaneSpec, name string) {
			spec.Etcd = newTenant(t, "unmanaged.yaml").hcp.Spec.Etcd
			spec.Etcd.Unmanaged.TLS.ClientSecret.Name = name
		},
	} {
		for _, name := range []string{"theirs", neighbour.ns + "/theirs", "../../" + neighbour.ns + "/secrets/theirs"} {
			n := newTenant(t, "minimal.yaml")
			set(&n.hcp.Spec, name)
			if err := kube.Create(n.ctx, n.hcp.DeepCopy()); err != nil {
				n.Expect(name).To(ContainSubstring("/"), "%v", err)
				n.Expect(err).To(MatchError(ContainSubstring(field)))
				continue
			}
			n.Eventually(func(g Gomega) string {
				return n.condition(v1alpha1.ConditionValidConfiguration)(g) + n.condition(v1alpha1.ConditionDegraded)(g)
			}).Should(ContainSubstring("theirs"), "%s: %s", field, name)
			var own corev1.SecretList
			n.Expect(kube.List(n.ctx, &own, client.InNamespace(n.ns))).To(Succeed())
			n.Expect(own.Items).NotTo(ContainElement(HaveField("Data", ContainElement(ContainSubstring(string(theirs.Data["tls.key"]))))), "%s: %s", field, name)
			n.Expect(n.objects(n)).NotTo(HaveKey(MatchRegexp("^(Deployment|StatefulSet)/")), "%s: %s", field, name)
		}
	}
}

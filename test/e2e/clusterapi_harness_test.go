//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/test/internal/schemaless"
)

// capiVersion is that of hack/clusterapi.
const capiVersion = "v1.14.2"

// upstream is one of Cluster API's own providers. The cluster has no image of it and no cert-manager, so its
// program runs beside the test, with its own role, and with its webhooks at a URL.
type upstream struct {
	name, kind, label, components string
	// folder is in Cluster API's source.
	folder, namespace, account string
	port                       int
	flags                      []string
}

var upstreams = []upstream{
	{
		name: "cluster-api", kind: "CoreProvider", label: "cluster-api", components: "core-components.yaml",
		folder: "core", namespace: "capi-system", account: "capi-manager", port: 19443, flags: []string{"--feature-gates=ClusterTopology=true"},
	},
	{
		name: "kubeadm", kind: "BootstrapProvider", label: "bootstrap-kubeadm", components: "bootstrap-components.yaml",
		folder: "bootstrap/kubeadm", namespace: "capi-kubeadm-bootstrap-system", account: "capi-kubeadm-bootstrap-manager", port: 19444,
	},
}

// clusterctl is the real one, with a configuration that has only local repositories.
type clusterctl struct{ home string }

func (c clusterctl) command(ctx context.Context, args ...string) *exec.Cmd {
	args = append(args, "--config", filepath.Join(c.home, "clusterctl.yaml"))
	cmd := exec.CommandContext(ctx, filepath.Join(os.Getenv("CLUSTER_API_DIR"), "clusterctl"), args...)
	cmd.Env = []string{"HOME=" + c.home, "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "SHARDPLANE_EXPOSURE=ClusterIP", "KUBECONFIG=" + os.Getenv("E2E_KUBECONFIG")}
	return cmd
}

func (c clusterctl) run(ctx context.Context, g Gomega, args ...string) string {
	cmd, stderr := c.command(ctx, args...), &bytes.Buffer{}
	cmd.Stderr = stderr
	out, err := cmd.Output()
	g.Expect(err).NotTo(HaveOccurred(), "%s: %s", cmd, stderr)
	return string(out)
}

// installClusterAPI has clusterctl install it, and our provider from the files that a release has.
func installClusterAPI(t *testing.T) clusterctl {
	g, ctx, c := NewWithT(t), t.Context(), clusterctl{t.TempDir()}
	g.Expect(clusterv1.AddToScheme(scheme.Scheme), controlplanev1.AddToScheme(scheme.Scheme)).To(Succeed())
	// With these, clusterctl takes cert-manager for installed.
	installCRD(ctx, g, schemaless.CRD("cert-manager.io", "Issuer", "issuers"))
	installCRD(ctx, g, schemaless.CRD("cert-manager.io", "Certificate", "certificates"))
	for _, kind := range []string{"RackCluster", "RackClusterTemplate", "RackMachine"} {
		definition := schemaless.CRD("infrastructure.cluster.x-k8s.io", kind, strings.ToLower(kind)+"s")
		definition.Labels = map[string]string{"cluster.x-k8s.io/v1beta2": "v1"}
		installCRD(ctx, g, definition)
	}

	host := ownAddress(g)
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	writeFile(g, filepath.Join(c.home, "tls.crt"), certificate)
	writeFile(g, filepath.Join(c.home, "tls.key"), key)
	const entry = "- {name: %s, type: %s, url: %q}\n"
	ours := os.Getenv("PROVIDER_DIR")
	config := "providers:\n" + fmt.Sprintf(entry, "shardplane", "ControlPlaneProvider", filepath.Join(ours, "control-plane-components.yaml"))
	source := strings.TrimSpace(string(readFile(g, filepath.Join(os.Getenv("CLUSTER_API_DIR"), "source"))))
	for _, u := range upstreams {
		repository := filepath.Join(c.home, u.label, capiVersion)
		writeFile(g, filepath.Join(repository, "metadata.yaml"), readFile(g, filepath.Join(source, "metadata.yaml")))
		writeFile(g, filepath.Join(repository, u.components), u.manifests(g, filepath.Join(source, u.folder, "config"), host, certificate))
		config += fmt.Sprintf(entry, u.name, u.kind, filepath.Join(repository, u.components))
	}
	writeFile(g, filepath.Join(c.home, "clusterctl.yaml"), []byte(config))

	t.Cleanup(func() { c.run(context.Background(), g, "delete", "--all") })
	c.run(ctx, g, "init", "--core=cluster-api:"+capiVersion, "--bootstrap=kubeadm:"+capiVersion, "--control-plane=shardplane:"+filepath.Base(ours), "--wait-providers")
	for _, u := range upstreams {
		runController(t, filepath.Join(os.Getenv("CLUSTER_API_DIR"), filepath.Base(u.folder)), append(u.flags,
			"--kubeconfig="+kubeconfigAs(g, t.TempDir(), u.user()), "--webhook-cert-dir="+c.home, fmt.Sprint("--webhook-port=", u.port),
			"--diagnostics-address=0", "--health-addr=0", "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields")...)
	}
	return c
}

func (u upstream) user() string { return "system:serviceaccount:" + u.namespace + ":" + u.account }

// manifests stands in for kustomize. The CRDs have only their newest version, and so need no conversion.
func (u upstream) manifests(g Gomega, config, host string, certificate []byte) []byte {
	objects := []any{
		&corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: u.namespace}},
	}
	files, err := filepath.Glob(filepath.Join(config, "crd", "bases", "*.yaml"))
	g.Expect(files, err).NotTo(BeEmpty())
	for _, file := range files {
		definition := readCRD(g, file)
		definition.Spec.Versions = slices.DeleteFunc(definition.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
		definition.Labels = map[string]string{"cluster.x-k8s.io/v1beta2": definition.Spec.Versions[0].Name}
		objects = append(objects, definition)
	}

	var role rbacv1.ClusterRole
	g.Expect(yaml.Unmarshal(readFile(g, filepath.Join(config, "rbac", "role.yaml")), &role)).To(Succeed())
	role.Name = u.account
	objects = append(objects, &role, &rbacv1.ClusterRoleBinding{
		TypeMeta: metav1.TypeMeta{APIVersion: role.APIVersion, Kind: "ClusterRoleBinding"}, ObjectMeta: role.ObjectMeta,
		RoleRef: rbacv1.RoleRef{Kind: role.Kind, Name: role.Name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: u.user()}},
	})

	for document := range strings.SplitSeq(string(readFile(g, filepath.Join(config, "webhook", "manifests.yaml"))), "\n---\n") {
		var hooks admissionv1.ValidatingWebhookConfiguration // its mutating ones have no other fields
		g.Expect(yaml.UnmarshalStrict([]byte(document), &hooks)).To(Succeed())
		hooks.Name = u.account
		for i, hook := range hooks.Webhooks {
			at := "https://" + net.JoinHostPort(host, fmt.Sprint(u.port)) + *hook.ClientConfig.Service.Path
			hooks.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{URL: &at, CABundle: certificate}
		}
		objects = append(objects, &hooks)
	}
	var all []byte
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		g.Expect(err).NotTo(HaveOccurred())
		all = slices.Concat(all, []byte("---\n"), document)
	}
	return all
}

// ownAddress is the one at which the management cluster's apiserver reaches the test.
func ownAddress(g Gomega) string {
	server, err := url.Parse(config.Host)
	g.Expect(err).NotTo(HaveOccurred())
	route, err := (&net.Dialer{}).Dial("tcp", server.Host)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = route.Close() }()
	return route.LocalAddr().(*net.TCPAddr).IP.String()
}

func readFile(g Gomega, path string) []byte {
	data, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	return data
}

func writeFile(g Gomega, path string, data []byte) {
	g.Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	g.Expect(os.WriteFile(path, data, 0o600)).To(Succeed())
}

// boot does to the worker what cloud-init would do with a Machine's bootstrap data.
func boot(ctx context.Context, g Gomega, data []byte) {
	var userData struct {
		Files    []struct{ Path, Content string } `json:"write_files"`
		Commands []string                         `json:"runcmd"`
	}
	g.Expect(yaml.Unmarshal(data, &userData)).To(Succeed())
	g.Expect(userData.Commands).To(ContainElement(HavePrefix("kubeadm join")))
	for _, file := range userData.Files {
		g.Expect(onWorker(ctx, "sh", "-c", `mkdir -p "${0%/*}" && printf %s "$1" >"$0"`, file.Path, file.Content)).Error().NotTo(HaveOccurred())
	}
	for _, command := range userData.Commands {
		g.Expect(onWorker(ctx, "sh", "-c", command)).Error().NotTo(HaveOccurred())
	}
}

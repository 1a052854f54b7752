package local_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: sales}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: shop}, data: {"yes": "no", multi: "a\n---\nb", number: "007", control: "a\x7fb", nextLine: "a\Nb"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: shop, namespace: default}}
---
{apiVersion: v1, kind: Secret, metadata: {name: password, namespace: shop}, stringData: {key: hunter2}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: peers, namespace: shop}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: alone, namespace: shop}, spec: {containers: [{name: c, image: none}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: none}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: once, namespace: shop}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: clerk, namespace: shop}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: clerk, namespace: shop}, roleRef: {kind: Role, name: clerk}}
---
{apiVersion: ` + customGroup + `/v1, kind: Order, metadata: {name: first, namespace: shop}, spec: {large: 9007199254740993}}
`

func (p *plane) kubectl(stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(p.t.Context(), testenv.Binary(p.t, kubebin.Kubectl, ""), append(args, "--kubeconfig", layout.Dir(p.dir).Kubeconfig(), "--cache-dir", p.t.TempDir())...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return string(out), err
}

func TestADeletedNamespaceComesBack(t *testing.T) {
	t.Parallel()
	p := planeOf(t, shardOf("maps", "", "configmaps", "pods"))
	key := p.newKey()
	folder := p.record(t.TempDir(), key, "")
	p.up()
	p.define("Order", "orders")
	p.Eventually(p.kubectl).WithArguments(shop, "apply", "-f", "-").Should(ContainSubstring("pod/alone"), "a Pod needs its namespace's account")
	uid, err := p.kubectl("", "get", "-n", "shop", "orders", "first", "-o", "jsonpath={.metadata.uid}")
	p.Expect(err).NotTo(HaveOccurred())
	owned := `{apiVersion: v1, kind: ConfigMap, metadata: {name: receipt, namespace: shop, ownerReferences: [{apiVersion: ` + customGroup + `/v1, kind: Order, name: first, uid: "` + uid + `"}]}}`
	p.Expect(p.kubectl(owned, "apply", "-f", "-")).Error().NotTo(HaveOccurred())
	p.Eventually(p.kubectl).WithArguments("", "get", "pods", "-n", "shop").Should(And(ContainSubstring("web-"), ContainSubstring("once-")))
	const kinds = "configmaps,secrets,services,persistentvolumeclaims,deployments,jobs,roles,rolebindings,serviceaccounts,orders"
	contents := func() (string, error) {
		return p.kubectl("", "get", kinds, "-n", "shop", "-o", `jsonpath={range .items[*]}{.kind}/{.metadata.name} {.data} {.spec.large}{"\n"}{end}`)
	}
	was, err := contents()
	p.Expect(err).NotTo(HaveOccurred())
	at := p.awaitStored(folder).Format(time.RFC3339)
	p.Expect(p.kubectl("", "delete", "namespace", "shop")).Error().NotTo(HaveOccurred())
	p.awaitStored(folder)
	p.Expect(p.extracting(folder, key, "latest", "-n", "shop", "--kind", "deployments").failure()).To(ContainSubstring("has no such object in namespace shop"))

	plain := p.extracting(folder, key, at, "-n", "shop")
	p.Expect(plain.result()).NotTo(Or(ContainSubstring("kind: Secret"), ContainSubstring("kind: ReplicaSet"), ContainSubstring("namespace: default")))
	p.Expect(string(plain.stderr.Contents())).To(And(ContainSubstring("unless you add --secrets: secrets 1"), ContainSubstring("replicasets.apps 1")))
	p.Expect(p.kubectl(p.extracting(folder, key, at, "-n", "shop", "--secrets").result(), "apply", "-f", "-")).Error().NotTo(HaveOccurred())
	p.Eventually(p.kubectl).WithArguments("", "get", "pods", "-n", "shop").Should(And(ContainSubstring("web-"), ContainSubstring("once-"), ContainSubstring("alone")))

	// Once the collector has taken this one, it has seen the others too.
	p.Expect(p.kubectl(strings.Replace(owned, "receipt", "canary", 1), "apply", "-f", "-")).Error().NotTo(HaveOccurred())
	p.Eventually(contents).Should(Equal(was))

	p.Expect(p.kubectl("", "delete", "customresourcedefinition", "orders."+customGroup)).Error().NotTo(HaveOccurred())
	orders := p.extracting(folder, key, at, "--kind", "Order", "--kind", "customresourcedefinitions.apiextensions.k8s.io").result()
	p.Eventually(p.kubectl).WithArguments(orders, "apply", "--server-side", "-f", "-").Should(ContainSubstring("/first "))
	p.Expect(contents()).To(Equal(was))
	p.Expect(p.extracting(folder, key, at, "--kind", "configmpas").failure()).To(ContainSubstring("--kind configmpas: the backup has no such object; it has apiservices"))
}

package local_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// shardOf is a shard of one member for kinds of the core group. more are further fields.
func shardOf(name, more string, kinds ...string) string {
	var resources []string
	for _, kind := range kinds {
		resources = append(resources, fmt.Sprintf(`{apiGroup: "", resource: %s}`, kind))
	}
	return fmt.Sprintf("{name: %s, replicas: 1, resources: [%s], %s}", name, strings.Join(resources, ", "), more)
}

// wantShards replaces the spec's shards, which come last in it.
func (p *plane) wantShards(shards ...string) {
	if p.spec, _, _ = strings.Cut(p.spec, "      shards:"); len(shards) > 0 {
		p.spec += "      shards: [" + strings.Join(shards, ", ") + "]\n"
	}
}

// keysWith returns those in a shard that have a part, such as a kind's folder, with their leases.
func (p *plane) keysWith(shard, part string) map[string]clientv3.LeaseID {
	p.t.Helper()
	all, err := p.etcd(shard).Get(p.ctx(), "/", clientv3.WithPrefix())
	p.Expect(err).NotTo(HaveOccurred())
	found := map[string]clientv3.LeaseID{}
	for _, kv := range all.Kvs {
		if strings.Contains(string(kv.Key), part) {
			found[string(kv.Key)] = clientv3.LeaseID(kv.Lease)
		}
	}
	return found
}

func TestWhatAMoveCarries(t *testing.T) {
	p := newPlane(t)
	p.wantShards()
	p.up()
	api := p.api().CoreV1()
	vaults := p.defineVaults()
	var vault *unstructured.Unstructured
	p.Eventually(func() (err error) {
		vault, err = vaults.Create(p.ctx(), p.object(`{apiVersion: secrets.example.com/v1, kind: Vault, metadata: {name: one}, spec: kept}`), metav1.CreateOptions{})
		return err
	}).Should(Succeed())
	secret, err := api.Secrets(namespace).Create(p.ctx(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "carried"}, StringData: map[string]string{"a": "b"}}, metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(api.Events(namespace).Create(p.ctx(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "carried"}, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: "none"},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	service, err := api.Services(namespace).Create(p.ctx(), nodePortService("carried", 0), metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	expectCarried := func(home string) {
		t.Helper()
		p.Expect(api.Secrets(namespace).Get(p.ctx(), secret.Name, metav1.GetOptions{})).To(And(HaveField("UID", secret.UID), HaveField("Data", secret.Data)))
		p.Expect(api.Services(namespace).Get(p.ctx(), service.Name, metav1.GetOptions{})).To(HaveField("Spec", service.Spec))
		_, err := api.Services(namespace).Create(p.ctx(), nodePortService("rival", service.Spec.Ports[0].NodePort), metav1.CreateOptions{})
		p.Expect(err).To(MatchError(ContainSubstring("already allocated")))
		p.Expect(p.keysWith(home, "/ranges/servicenodeports")).To(HaveLen(1))
		p.Expect(p.keysWith(home, "/events/default/carried")).To(ConsistOf(WithTransform(func(lease clientv3.LeaseID) (*clientv3.LeaseTimeToLiveResponse, error) {
			return p.etcd(home).TimeToLive(p.ctx(), lease)
		}, HaveField("TTL", BeNumerically("~", 3600, 1200)))), "an Event expires after about an hour")
		p.Expect(vaults.Get(p.ctx(), vault.GetName(), metav1.GetOptions{})).
			To(And(HaveField("GetUID()", vault.GetUID()), HaveField("Object", HaveKeyWithValue("spec", "kept"))))
	}

	p.wantShards(shardOf("mixed", "", "secrets", "events", "services", "podtemplates"))
	families := p.startFamilies()
	p.up()
	expectCarried("mixed")
	for _, folder := range []string{"/secrets/", "/events/", "/services/specs/", "/podtemplates/", "/ranges/"} {
		p.Expect(p.keysWith("default", folder)).To(BeEmpty())
	}
	p.Expect(p.keysWith("default", "/secrets.example.com/")).To(HaveLen(1))
	p.Expect(p.keysWith("mixed", "/secrets.example.com/")).To(BeEmpty())
	families.check()

	former := p.member("etcd-0")
	p.wantShards()
	p.up()
	p.Expect(former.DataDir).NotTo(BeADirectory(), "the default shard is replaced")
	expectCarried("default")
}

func (p *plane) object(text string) *unstructured.Unstructured {
	p.t.Helper()
	u := &unstructured.Unstructured{}
	p.Expect(yaml.Unmarshal([]byte(text), u)).To(Succeed())
	return u
}

// defineVaults adds a kind whose keys sort between the bare key of Secrets and their folder.
func (p *plane) defineVaults() dynamic.ResourceInterface {
	p.t.Helper()
	client := dynamic.NewForConfigOrDie(p.config())
	definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	p.Expect(client.Resource(definitions).Create(p.ctx(), p.object(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: vaults.secrets.example.com}
spec:
  group: secrets.example.com
  scope: Namespaced
  names: {plural: vaults, kind: Vault}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: string}}}}}
`), metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	return client.Resource(schema.GroupVersionResource{Group: "secrets.example.com", Version: "v1", Resource: "vaults"}).Namespace(namespace)
}

// nodePortService gets any port for zero.
func nodePortService(name string, nodePort int32) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80, NodePort: nodePort}}},
	}
}

func TestAMoveBringsTheRouterUntilTheNextRestart(t *testing.T) {
	p := planeOf(t)
	p.up()
	rbac := p.api().RbacV1()
	p.Expect(rbac.ClusterRoles().Delete(p.ctx(), "system:discovery", metav1.DeleteOptions{})).To(Succeed())
	p.Expect(rbac.ClusterRoleBindings().Patch(p.ctx(), "system:basic-user", types.MergePatchType, []byte(`{"subjects":null}`), metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
	kept, err := p.api().CoreV1().ConfigMaps(namespace).Create(p.ctx(), configMap("kept"), metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	p.expectNoFailure(func() {
		p.wantShards(shardOf("maps", "", "configmaps"))
		p.up()
	})
	routed := p.pids()
	p.Expect(routed).To(HaveKey("router"))

	p.Expect(rbac.ClusterRoles().Delete(p.ctx(), "system:discovery", metav1.DeleteOptions{})).To(Succeed())
	p.expectNoFailure(func() {
		p.wantShards(shardOf("maps", "", "configmaps"), "{name: roles, replicas: 1, resources: [{apiGroup: rbac.authorization.k8s.io, resource: clusterroles}]}")
		p.up()
	})
	p.Expect(p.pids()).To(And(HaveKeyWithValue("router", routed["router"]), HaveKeyWithValue("kube-apiserver", routed["kube-apiserver"])))

	p.say("configuration: {apiServer: {flags: {max-requests-inflight: '500'}}}")
	p.up()
	p.Eventually(p.pids).ShouldNot(HaveKey("router"))
	p.Expect(p.api().CoreV1().ConfigMaps(namespace).Get(p.ctx(), "kept", metav1.GetOptions{})).To(HaveField("ResourceVersion", kept.ResourceVersion))
	p.expectHomes(map[string]string{"configmaps": "maps"})
}

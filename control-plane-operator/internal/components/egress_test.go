package components

import (
	"net/netip"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/egress"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// reach reads a plane's rendered egress policies as a network plugin would.
type reach struct {
	*WithT
	policies []*networkingv1.NetworkPolicy
	// pods has the labels of each workload's, by app.
	pods map[string]labels.Set
	// services has the selectors by name.
	services map[string]labels.Set
}

func (h *history) reach() reach {
	plan, _, err := Build(h.in)
	h.Expect(err).NotTo(HaveOccurred())
	r := reach{WithT: h.WithT, pods: map[string]labels.Set{}, services: map[string]labels.Set{}}
	for _, object := range plan.Objects() {
		switch o := object.(type) {
		case *networkingv1.NetworkPolicy:
			if slices.Contains(o.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
				r.policies = append(r.policies, o)
			}
		case *corev1.Service:
			r.services[o.Name] = o.Spec.Selector
		case *appsv1.StatefulSet:
			r.pods[o.Spec.Template.Labels["app"]] = o.Spec.Template.Labels
		case *appsv1.Deployment:
			r.pods[o.Spec.Template.Labels["app"]] = o.Spec.Template.Labels
		case *batchv1.Job:
			r.pods[o.Spec.Template.Labels["app"]] = o.Spec.Template.Labels
		}
	}
	return r
}

func (r reach) selects(selector *metav1.LabelSelector, set labels.Set) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	r.Expect(err).NotTo(HaveOccurred())
	return s.Matches(set)
}

// opens reports whether an app may connect by TCP to an address, which is a pod's if namespace is given.
func (r reach) opens(app, address, namespace string) bool {
	r.Expect(r.pods).To(HaveKey(app))
	to, limited := netip.MustParseAddrPort(address), false
	hasPort := func(p networkingv1.NetworkPolicyPort) bool {
		return *p.Protocol == corev1.ProtocolTCP && p.Port.IntValue() == int(to.Port())
	}
	within := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(to.Addr()) }
	hasPeer := func(p networkingv1.NetworkPolicyPeer) bool {
		if p.IPBlock != nil {
			return within(p.IPBlock.CIDR) && !slices.ContainsFunc(p.IPBlock.Except, within)
		}
		return namespace != "" && p.NamespaceSelector != nil && r.selects(p.NamespaceSelector, labels.Set{corev1.LabelMetadataName: namespace})
	}
	for _, policy := range r.policies {
		if !r.selects(&policy.Spec.PodSelector, r.pods[app]) {
			continue
		}
		limited = true
		for _, rule := range policy.Spec.Egress {
			if (rule.Ports == nil || slices.ContainsFunc(rule.Ports, hasPort)) && (rule.To == nil || slices.ContainsFunc(rule.To, hasPeer)) {
				return true
			}
		}
	}
	return !limited
}

func (r reach) expect(app string, open bool, addresses ...string) {
	for _, address := range addresses {
		r.Expect(r.opens(app, address, "")).To(Equal(open), "%s to %s", app, address)
	}
}

const apiServer = "kube-apiserver"

var metadataServices = []string{"169.254.169.254:80", "[fe80::a9fe:a9fe]:80", "[fd00:ec2::254]:80", "100.100.100.200:80", "168.63.129.16:80"}

func TestTenantsReachOnlyPublicAddresses(t *testing.T) {
	r := newHistory(t, twoShards).reach()
	r.expect(apiServer, true, "203.0.113.1:443", "[2001:db8::1]:8443")
	r.expect(apiServer, false, metadataServices...)
	r.expect(apiServer, false, "169.254.169.254:443", "169.254.169.254:53", "169.254.170.23:80", "10.96.0.1:443", "172.18.0.2:6443",
		"192.168.1.1:10250", "100.64.0.1:443", "240.0.0.1:443", "[fd00:10:96::1]:443", "[64:ff9b::a00:1]:443")
}

func TestNoPodIsLeftUnlimited(t *testing.T) {
	h := newHistory(t, "exposure: {type: Ingress, host: api.test}"+twoShards)
	rec := h.in.Plane.Record
	rec.Backups.Running = &record.BackupRun{ID: "1", Settings: v1alpha1.BackupSettings{To: "s3://bucket"}}
	rec.Restore = record.NewRestore(v1alpha1.Restore{From: "pvc://claim"}, rec.TurnBegan)
	r := h.reach()
	r.Expect(r.pods).To(HaveLen(10))
	for app := range r.pods {
		r.expect(app, false, metadataServices...)
		r.expect(app, app == "shardplane-backup", "10.1.2.3:9000")
		hasToken := r.pods[app]["shardplane.io/shard"] != "" || app == "shardplane-backup" || app == "shardplane-restore"
		r.expect(app, hasToken, "10.96.0.1:443", "10.0.0.1:6443")
	}
	r.expect("shardplane-backup", true, "169.254.170.23:80")
}

func TestThePlanesServicesAreOpenWhereThePluginGoesByTheirSelectors(t *testing.T) {
	r := newHistory(t, "exposure: {type: Ingress, host: api.test}"+twoShards).reach()
	var own []networkingv1.NetworkPolicyPeer
	for _, policy := range r.policies {
		if policy.Name == "shardplane-egress" {
			own = policy.Spec.Egress[0].To
		}
	}
	for _, name := range []string{"etcd-client", "etcd-client-pods", plane.APIServerService, plane.ProxyService} {
		r.Expect(own).To(ContainElement(Satisfy(func(p networkingv1.NetworkPolicyPeer) bool { return r.selects(p.PodSelector, r.services[name]) })), name)
	}
}

func TestAManagementClusterOnPublicAddressesIsLeftOut(t *testing.T) {
	node := func(address, pods string) corev1.Node {
		return corev1.Node{
			Spec:   corev1.NodeSpec{PodCIDRs: []string{pods}},
			Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: address}, {Type: corev1.NodeHostName, Address: "n"}}},
		}
	}
	api := &discoveryv1.EndpointSlice{
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"203.0.113.1"}}}, Ports: []discoveryv1.EndpointPort{{Port: new(int32(8443))}},
	}
	services := []networkingv1.ServiceCIDR{{Spec: networkingv1.ServiceCIDRSpec{CIDRs: []string{"192.0.2.0/24", "fd00::/112"}}}}
	nodes := []corev1.Node{node("203.0.113.2", "198.51.100.0/28"), node("2001:db8:1:2::3", "2001:db8:7:1::/64")}
	h := newHistory(t, twoShards)
	h.in.Network = egress.NetworkOf(api, services, nodes)
	r := h.reach()
	r.expect(apiServer, false, "203.0.113.1:8443", "203.0.113.2:10250", "192.0.2.10:443", "198.51.100.200:80", "[2001:db8:1:2:f::1]:80", "[2001:db8:7:2::1]:80")
	r.expect(apiServer, true, "203.0.113.3:443", "[2001:db8:2::1]:443")
	r.expect("etcd", true, "203.0.113.1:8443")

	more := append([]corev1.Node{node("10.0.0.9", "198.51.100.16/28")}, nodes...)
	h.Expect(egress.NetworkOf(api, services, more)).To(Satisfy(h.in.Network.Equal), "a node like the others changes no plane")
}

func TestServersThatTheSpecNamesAreOpened(t *testing.T) {
	h := newHistory(t, `
egress:
  internet: false
  allow: [{cidr: 10.20.0.0/16, ports: [10250]}, {inNamespace: hooks}]
configuration:
  apiServer:
    audit: {policy: {rules: [{level: Metadata}]}, webhook: {url: "https://10.5.0.1:9443/events"}}
    authentication:
      jwt:
      - issuer: {url: "https://login.corp.test", discoveryURL: "https://dex.auth.svc.cluster.local/d", audiences: [a]}
        claimMappings: {username: {claim: sub, prefix: ""}}
      - issuer: {url: "https://other.corp.test", audiences: [a]}
        claimMappings: {username: {claim: sub, prefix: ""}}
etcd:
  managementType: Unmanaged
  unmanaged:
    endpoint: https://etcd.corp.test:2379
    tls: {clientSecret: {name: theirs}}
    shards: [{name: events, endpoint: "https://etcd-0.etcd.storage.svc:443", resources: [{resource: events}]}]`)
	r := h.reach()
	r.expect(apiServer, true, "10.20.1.1:10250", "10.5.0.1:9443", "10.9.9.9:2379")
	r.expect(apiServer, false, "10.20.1.1:443", "10.5.0.2:9443", "10.9.9.9:443", "169.254.169.254:2379", "203.0.113.1:443")
	for namespace, open := range map[string]bool{"hooks": true, "auth": true, "storage": true, "corp": false, "kube-system": false} {
		h.Expect(r.opens(apiServer, "10.244.0.1:8080", namespace)).To(Equal(open), namespace)
	}
}

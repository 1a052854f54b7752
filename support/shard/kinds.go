package shard

import (
	"slices"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// The minor versions of Kubernetes that a plane can run.
const (
	OldestMinor = 33
	NewestMinor = 37
)

// Kind is a built-in kind that kube-apiserver can store in a shard of its own.
type Kind struct {
	v1alpha1.ShardResource
	// Prefix is where the kind's keys are, below the plane's key prefix and without slashes around it.
	Prefix string
	// Since is the oldest supported minor version that serves the kind by default.
	Since int
}

// Kinds lists every routable kind, ordered by group and resource.
func Kinds() []Kind {
	return slices.Clone(kinds)
}

// LookupKind finds a kind whose override moves data in some supported version. kube-apiserver
// ignores any other override without a word, events.k8s.io/events included.
func LookupKind(r v1alpha1.ShardResource) (Kind, bool) {
	i := slices.IndexFunc(kinds, func(k Kind) bool { return k.ShardResource == r })
	if i < 0 {
		return Kind{}, false
	}
	return kinds[i], true
}

// ServedBy reports whether Kubernetes 1.minor serves r by default. It is true for
// events.k8s.io/events, which a spec may list beside the core events that route it.
func ServedBy(r v1alpha1.ShardResource, minor int) bool {
	if r == (v1alpha1.ShardResource{APIGroup: "events.k8s.io", Resource: "events"}) {
		r.APIGroup = ""
	}
	k, found := LookupKind(r)
	return found && k.Since <= minor && minor <= NewestMinor
}

func kind(group, resource, prefix string, since int) Kind {
	return Kind{v1alpha1.ShardResource{APIGroup: group, Resource: resource}, prefix, since}
}

// kinds is the one source of what can be routed: `make generate` derives the CRD's rules and the
// docs from it. test/integration/api checks it against real API servers; docs/reference/api.md says which.
var kinds = []Kind{
	kind("", "configmaps", "configmaps", 33),
	kind("", "endpoints", "services/endpoints", 33),
	kind("", "events", "events", 33),
	kind("", "limitranges", "limitranges", 33),
	kind("", "namespaces", "namespaces", 33),
	kind("", "nodes", "minions", 33),
	kind("", "persistentvolumeclaims", "persistentvolumeclaims", 33),
	kind("", "persistentvolumes", "persistentvolumes", 33),
	kind("", "pods", "pods", 33),
	kind("", "podtemplates", "podtemplates", 33),
	kind("", "replicationcontrollers", "controllers", 33),
	kind("", "resourcequotas", "resourcequotas", 33),
	kind("", "secrets", "secrets", 33),
	kind("", "serviceaccounts", "serviceaccounts", 33),
	kind("", "services", "services/specs", 33),
	kind("admissionregistration.k8s.io", "mutatingadmissionpolicies", "mutatingadmissionpolicies", 36),
	kind("admissionregistration.k8s.io", "mutatingadmissionpolicybindings", "mutatingadmissionpolicybindings", 36),
	kind("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "mutatingwebhookconfigurations", 33),
	kind("admissionregistration.k8s.io", "validatingadmissionpolicies", "validatingadmissionpolicies", 33),
	kind("admissionregistration.k8s.io", "validatingadmissionpolicybindings", "validatingadmissionpolicybindings", 33),
	kind("admissionregistration.k8s.io", "validatingwebhookconfigurations", "validatingwebhookconfigurations", 33),
	kind("apps", "controllerrevisions", "controllerrevisions", 33),
	kind("apps", "daemonsets", "daemonsets", 33),
	kind("apps", "deployments", "deployments", 33),
	kind("apps", "replicasets", "replicasets", 33),
	kind("apps", "statefulsets", "statefulsets", 33),
	kind("autoscaling", "horizontalpodautoscalers", "horizontalpodautoscalers", 33),
	kind("batch", "cronjobs", "cronjobs", 33),
	kind("batch", "jobs", "jobs", 33),
	kind("certificates.k8s.io", "certificatesigningrequests", "certificatesigningrequests", 33),
	kind("certificates.k8s.io", "clustertrustbundles", "clustertrustbundles", 37),
	kind("certificates.k8s.io", "podcertificaterequests", "podcertificaterequests", 37),
	kind("coordination.k8s.io", "leases", "leases", 33),
	kind("discovery.k8s.io", "endpointslices", "endpointslices", 33),
	kind("flowcontrol.apiserver.k8s.io", "flowschemas", "flowschemas", 33),
	kind("flowcontrol.apiserver.k8s.io", "prioritylevelconfigurations", "prioritylevelconfigurations", 33),
	kind("networking.k8s.io", "ingressclasses", "ingressclasses", 33),
	kind("networking.k8s.io", "ingresses", "ingress", 33),
	kind("networking.k8s.io", "ipaddresses", "ipaddresses", 33),
	kind("networking.k8s.io", "networkpolicies", "networkpolicies", 33),
	kind("networking.k8s.io", "servicecidrs", "servicecidrs", 33),
	kind("node.k8s.io", "runtimeclasses", "runtimeclasses", 33),
	kind("policy", "poddisruptionbudgets", "poddisruptionbudgets", 33),
	kind("rbac.authorization.k8s.io", "clusterrolebindings", "clusterrolebindings", 33),
	kind("rbac.authorization.k8s.io", "clusterroles", "clusterroles", 33),
	kind("rbac.authorization.k8s.io", "rolebindings", "rolebindings", 33),
	kind("rbac.authorization.k8s.io", "roles", "roles", 33),
	kind("resource.k8s.io", "deviceclasses", "deviceclasses", 34),
	kind("resource.k8s.io", "devicetaintrules", "devicetaintrules", 37),
	kind("resource.k8s.io", "resourceclaims", "resourceclaims", 34),
	kind("resource.k8s.io", "resourceclaimtemplates", "resourceclaimtemplates", 34),
	kind("resource.k8s.io", "resourceslices", "resourceslices", 34),
	kind("scheduling.k8s.io", "priorityclasses", "priorityclasses", 33),
	kind("storage.k8s.io", "csidrivers", "csidrivers", 33),
	kind("storage.k8s.io", "csinodes", "csinodes", 33),
	kind("storage.k8s.io", "csistoragecapacities", "csistoragecapacities", 33),
	kind("storage.k8s.io", "storageclasses", "storageclasses", 33),
	kind("storage.k8s.io", "volumeattachments", "volumeattachments", 33),
	kind("storage.k8s.io", "volumeattributesclasses", "volumeattributesclasses", 34),
	kind("storagemigration.k8s.io", "storageversionmigrations", "storageversionmigrations", 37),
}

// String names the kind as kubectl writes it, such as leases.coordination.k8s.io.
func (k Kind) String() string { return strings.TrimSuffix(k.Resource+"."+k.APIGroup, ".") }

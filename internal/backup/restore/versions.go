package restore

import "k8s.io/apimachinery/pkg/util/sets"

// lastBitmapMinor is the last version whose apiserver reads the allocators of Service addresses.
const lastBitmapMinor = 33

// lastToRead has the API versions that the decoder has lost, and the last minor version known to read each.
var lastToRead = map[string]int{"scheduling.k8s.io/v1alpha1": 34}

var alwaysListed = sets.New(
	"apiservices", "customresourcedefinitions", "flowschemas", "prioritylevelconfigurations",
	"clusterrolebindings", "clusterroles", "rolebindings", "roles", "secrets", "serviceaccounts",
	"mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "mutatingwebhookconfigurations",
	"validatingadmissionpolicies", "validatingadmissionpolicybindings", "validatingwebhookconfigurations",
	"limitranges", "namespaces", "priorityclasses", "resourcequotas", "runtimeclasses",
	"nodes", "podcertificaterequests", "pods", "resourceslices",
	"csidrivers", "persistentvolumeclaims", "persistentvolumes", "storageclasses", "volumeattachments",
	"ingressclasses", "ipaddresses", "servicecidrs", "services",
)

// ListedAtStart reports whether kube-apiserver 1.minor, if it serves a resource, must list it to become ready.
// A test compares that with what a real one watches.
func ListedAtStart(resource string, minor int) bool {
	switch resource {
	case "endpoints":
		return minor <= 33
	case "endpointslices":
		return minor > 33
	case "deviceclasses", "resourceclaims":
		return minor > 34
	}
	return alwaysListed.Has(resource)
}

// schedulerLists has the further resources that kube-scheduler lists before it takes its Lease.
var schedulerLists = sets.New(
	"csinodes", "csistoragecapacities", "deviceclasses", "devicetaintrules", "poddisruptionbudgets",
	"replicasets", "replicationcontrollers", "resourceclaims", "statefulsets",
)

// Essential reports whether a plane becomes ready only if a resource that it serves can be listed.
func Essential(resource string, minor int) bool {
	return ListedAtStart(resource, minor) || schedulerLists.Has(resource)
}

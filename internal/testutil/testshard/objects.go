package testshard

import (
	"context"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kinds are those of all that a plane can have made.
var kinds = []string{
	"v1/Pod", "v1/Service", "v1/Secret", "v1/ConfigMap", "v1/ServiceAccount", "v1/PersistentVolumeClaim",
	"apps/v1/StatefulSet", "apps/v1/Deployment", "apps/v1/ReplicaSet", "apps/v1/ControllerRevision",
	"policy/v1/PodDisruptionBudget", "networking.k8s.io/v1/NetworkPolicy", "coordination.k8s.io/v1/Lease",
	"rbac.authorization.k8s.io/v1/Role", "rbac.authorization.k8s.io/v1/RoleBinding",
}

// Objects returns, by Kind/name, the resourceVersion of all that a plane can have made in a namespace.
func Objects(ctx context.Context, c client.Reader, namespace string) (map[string]string, error) {
	versions := map[string]string{}
	for _, kind := range kinds {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(schema.FromAPIVersionAndKind(path.Dir(kind), path.Base(kind)))
		if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			versions[path.Base(kind)+"/"+item.Name] = item.ResourceVersion
		}
	}
	// Kubernetes puts these in every namespace.
	delete(versions, "ServiceAccount/default")
	delete(versions, "ConfigMap/kube-root-ca.crt")
	return versions, nil
}

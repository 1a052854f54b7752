package components

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
)

// readAtStart returns the credentials whose change takes a restart.
func readAtStart(p *plane.Plane, set credentials.Set) []client.Object {
	var objects []client.Object
	for _, item := range credentials.AllItems(p) {
		objects = append(objects, kubestore.Object(p.Namespace, item, set.AtStart(item)))
	}
	if item, ok := credentials.Supplied(p); ok {
		authority := credentials.Files{credentials.SuppliedCA: set[item.Name][credentials.SuppliedCA]}
		objects = append(objects, kubestore.Object(p.Namespace, item, authority))
	}
	return objects
}

package provider

import "github.com/shardplane/shardplane/cluster-api-provider/internal/manifests"

// ClusterctlFiles returns, by name, the files from which clusterctl installs a release of the provider, and its cluster templates.
func ClusterctlFiles(version, image string) (map[string][]byte, error) {
	return manifests.Files(version, image)
}

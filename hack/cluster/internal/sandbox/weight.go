package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
)

// clusterShares is the weight of sixteen threads. A cgroup's default is that of one, with which a
// compiler beside the cluster takes most of the processors from all its pods.
const clusterShares = "16384"

// WeighCluster gives the cluster's own cgroup its share of the processors.
func WeighCluster(cgroups []layout.Cgroup) error {
	return os.WriteFile(filepath.Join(cpu(cgroups).Dir, "cpu.shares"), []byte(clusterShares), 0)
}

// JoinSystemSlice has this process and its children weigh as one against a node's pods, as under
// systemd. Otherwise each of their threads would weigh half as much as all pods together.
// It runs on the node, whose cgroup is the root there.
func JoinSystemSlice(cgroups []layout.Cgroup) error {
	slice := filepath.Join(cpu(cgroups).MountPoint, "system.slice")
	return errors.Join(makeCgroup(slice, slices.Contains(cpu(cgroups).Controllers, "cpuset")), os.WriteFile(filepath.Join(slice, "cgroup.procs"), []byte("0"), 0))
}

func cpu(cgroups []layout.Cgroup) layout.Cgroup {
	return cgroups[slices.IndexFunc(cgroups, func(c layout.Cgroup) bool { return slices.Contains(c.Controllers, "cpu") })]
}

package sandbox

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
)

// PlanCgroups chooses a cgroup below the caller's in each hierarchy, so that the
// caller's limits hold for the cluster too. It makes nothing.
func PlanCgroups(home layout.Home) ([]layout.Cgroup, error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	memberships, err := self.Cgroups()
	if err != nil {
		return nil, fmt.Errorf("read this process's cgroups: %w", err)
	}
	mounts, err := self.MountInfo()
	if err != nil {
		return nil, fmt.Errorf("read this process's mounts: %w", err)
	}
	name := fmt.Sprintf("shardplane-cluster-%08x", crc32.ChecksumIEEE([]byte(home)))
	var cgroups []layout.Cgroup
	var controllers []string
	for _, member := range memberships {
		i := slices.IndexFunc(mounts, func(m *procfs.MountInfo) bool { return shows(m, member) })
		if i < 0 {
			continue
		}
		mount := mounts[i]
		below, err := filepath.Rel(mount.Root, member.Path)
		if _, writable := mount.Options["rw"]; err != nil || !filepath.IsLocal(below) || !writable {
			return nil, fmt.Errorf("cannot make cgroups under %s; in a container, run it privileged", mount.MountPoint)
		}
		controllers = append(controllers, member.Controllers...)
		cgroups = append(cgroups, layout.Cgroup{
			Controllers: member.Controllers,
			MountPoint:  mount.MountPoint,
			Dir:         filepath.Join(mount.MountPoint, below, name),
		})
	}
	for _, needed := range []string{"cpu", "cpuacct", "cpuset", "devices", "memory", "pids"} {
		if !slices.Contains(controllers, needed) {
			return nil, fmt.Errorf("the %s controller is not mounted as cgroup v1, which this cluster needs; "+
				"on a cgroup v2 machine, set E2E_KUBECONFIG to another cluster", needed)
		}
	}
	return cgroups, nil
}

func shows(mount *procfs.MountInfo, member procfs.Cgroup) bool {
	if len(member.Controllers) == 0 {
		return mount.FSType == "cgroup2"
	}
	for key, value := range mount.SuperOptions {
		if first := member.Controllers[0]; key == first || key+"="+value == first {
			return mount.FSType == "cgroup"
		}
	}
	return false
}

// JoinCgroups moves this process into the named child of the cluster's cgroups.
func JoinCgroups(cgroups []layout.Cgroup, child string) error {
	for _, cgroup := range cgroups {
		leaf := filepath.Join(cgroup.Dir, child)
		for _, dir := range []string{cgroup.Dir, leaf} {
			if err := makeCgroup(dir, slices.Contains(cgroup.Controllers, "cpuset")); err != nil {
				return err
			}
		}
		if err := os.WriteFile(filepath.Join(leaf, "cgroup.procs"), []byte("0"), 0); err != nil {
			return err
		}
	}
	return nil
}

func makeCgroup(dir string, cpuset bool) error {
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil || !cpuset {
		return err
	}
	// A new cpuset is empty, and takes no process until it is filled.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		inherited, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, file), inherited, 0); err != nil {
			return err
		}
	}
	return nil
}

// RemoveCgroups removes the named child of the cluster's cgroups, or with "" the
// cgroups themselves. It fails while a process is left in them.
func RemoveCgroups(cgroups []layout.Cgroup, child string) error {
	for _, cgroup := range cgroups {
		if err := removeCgroup(filepath.Join(cgroup.Dir, child)); err != nil {
			return err
		}
	}
	return nil
}

func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if err := removeCgroup(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return os.Remove(dir)
}

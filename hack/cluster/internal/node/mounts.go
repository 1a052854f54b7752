package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/shardplane/shardplane/hack/cluster/internal/sandbox"
)

// runDir holds what the node writes anew at each boot.
const runDir = "/run/test-node"

// kubeletSysctls are machine-wide. kubelet writes each one that does not read like this.
var kubeletSysctls = map[string]string{
	"kernel/keys/root_maxbytes": "25000000",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
}

// mount gives the node its own state and leaves it the rest of the host's files,
// so that programs and the checkout are where they are outside.
func (n node) mount() error {
	// Under systemd this is a link into /run, which is about to be hidden.
	resolvConf, err := filepath.EvalSymlinks("/etc/resolv.conf")
	if err != nil {
		return err
	}
	if err := n.mountDisk(); err != nil {
		return err
	}
	resolver := fmt.Sprintf("nameserver %s\nsearch svc.%[2]s %[2]s\noptions ndots:5", n.DNS(), n.Domain)
	if n.id.IsWorker() {
		resolver = "nameserver " + n.IP(n.id).String()
		if err := n.mountWorker(); err != nil {
			return err
		}
	}
	if err := n.mountSys(); err != nil {
		return err
	}
	if err := sealSysctls(); err != nil {
		return err
	}
	if err := mask("/etc/hosts", fmt.Sprintf("127.0.0.1 localhost\n%s %s", n.IP(n.id), n.id.Name())); err != nil {
		return err
	}
	if err := mask(resolvConf, resolver); err != nil {
		return err
	}
	// Volumes need propagation within the node. Init has cut it off from the host.
	return sandbox.Apply(sandbox.Mount{Target: "/", Flags: unix.MS_REC | unix.MS_SHARED})
}

func (n node) mountDisk() error {
	disk, logs := n.Disk(n.id), n.State("logs", n.id.Name())
	for _, dir := range []string{disk, logs} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if err := sandbox.Apply(
		sandbox.Tmpfs("/run", "755"),
		sandbox.Tmpfs("/dev/shm", "1777"),
		sandbox.Bind(disk, "/var/lib"),
		sandbox.Bind(logs, "/var/log"),
	); err != nil {
		return err
	}
	return os.MkdirAll(runDir, 0o755)
}

func (n node) mountSys() error {
	// kubelet and runc search the mount table, where hidden cgroup mounts would still be listed.
	if err := unix.Unmount("/sys", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount /sys: %w", err)
	}
	mounts := []sandbox.Mount{
		{Target: "/sys", Type: "sysfs", Flags: unix.MS_RDONLY},
		sandbox.Tmpfs("/sys/fs/cgroup", "755"),
	}
	for _, cgroup := range n.Cgroups {
		m := sandbox.Mount{Target: cgroup.MountPoint, Type: "cgroup", Options: strings.Join(cgroup.Controllers, ",")}
		if len(cgroup.Controllers) == 0 {
			m.Type = "cgroup2"
		}
		mounts = append(mounts, m)
	}
	return sandbox.Apply(mounts...)
}

// sealSysctls leaves only net writable, as the rest belongs to the whole machine.
func sealSysctls() error {
	const all, network = "/proc/sys", "/proc/sys/net"
	const remount = unix.MS_BIND | unix.MS_REMOUNT
	if err := sandbox.Apply(
		sandbox.Bind(all, all),
		sandbox.Bind(network, network),
		sandbox.Mount{Target: all, Flags: remount | unix.MS_RDONLY},
	); err != nil {
		return err
	}
	for name, value := range kubeletSysctls {
		if err := mask(filepath.Join(all, name), value); err != nil {
			return err
		}
	}
	return nil
}

// mask shows other content at path, on this node only.
func mask(path, content string) error {
	file := filepath.Join(runDir, "masks", path)
	if strings.HasPrefix(path, "/run/") {
		file = path // Already the node's own.
	}
	if err := writeFile(file, []byte(content+"\n")); err != nil {
		return err
	}
	return sandbox.Apply(sandbox.Bind(file, path))
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

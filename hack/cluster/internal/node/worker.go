package node

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/sandbox"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

// mountWorker has the paths that kubeadm and its kubelet know lead to the worker's own disk and runtime.
func (n node) mountWorker() error {
	for _, dir := range []string{"/etc", "/usr"} {
		upper, work := filepath.Join("/var/lib/overlays", dir, "upper"), filepath.Join("/var/lib/overlays", dir, "work")
		for _, path := range []string{upper, work} {
			if err := os.MkdirAll(path, 0o755); err != nil {
				return err
			}
		}
		options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work)
		if err := sandbox.Apply(sandbox.Mount{Target: dir, Type: "overlay", Options: options}); err != nil {
			return err
		}
	}
	if err := os.Mkdir("/run/containerd", 0o711); err != nil {
		return err
	}
	return os.Symlink(layout.RuntimeSocket, "/run/containerd/containerd.sock")
}

// connectWorker puts the worker behind a firewall, through which only other workers can connect to it. Their pods have their addresses.
func (n node) connectWorker(ctx context.Context, commands []string) error {
	var rules [][]string
	for _, peer := range layout.Workers {
		rules = append(rules, []string{"--source", n.IP(peer).String(), "--jump", "ACCEPT"})
	}
	for _, rule := range append(rules, []string{"--match", "conntrack", "--ctstate", "NEW", "--jump", "DROP"}) {
		// In this table, the rule comes before all of kube-proxy's and covers the pods too.
		args := append([]string{"--table", "mangle", "--append", "PREROUTING", "--in-interface", "eth0"}, rule...)
		if err := shell.Run(exec.CommandContext(ctx, n.Firewall(), args...)); err != nil {
			return err
		}
	}
	// The hosted plane's Services need some route. This one has no gateway, so it ends at the switch.
	everywhere := "0.0.0.0/0"
	if n.IPv6 {
		everywhere = "::/0"
	}
	return shell.IP(ctx, append(commands, "route add "+everywhere+" dev eth0")...)
}

func (n node) workerDaemons() []daemon {
	return []daemon{
		{name: "dns", command: []string{"coredns", "-conf", runDir + "/Corefile"}},
		{name: "kubelet", command: []string{"sh", runDir + "/kubelet.sh", filepath.Join(n.WorkerPrograms(n.id), "kubelet")}},
	}
}

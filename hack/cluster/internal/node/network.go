package node

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

// connect joins the other nodes. There is no default route, and nowhere for one to lead.
func (n node) connect(ctx context.Context) error {
	if err := unix.Sethostname([]byte(n.id.Name())); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	if err := shell.Await(ctx, "the rack to plug in eth0", func(context.Context) error {
		_, err := net.InterfaceByName("eth0")
		return err
	}); err != nil {
		return err
	}
	for name, value := range n.sysctls() {
		if err := os.WriteFile(filepath.Join("/proc/sys/net", name), []byte(value), 0); err != nil {
			return err
		}
	}
	commands := []string{"link set lo up", "link set eth0 up", fmt.Sprintf("address add %s dev eth0", n.Link(n.id))}
	if n.id.IsWorker() {
		return n.connectWorker(ctx, commands)
	}
	// A packet needs some route before kube-proxy's rules can redirect it.
	commands = append(commands, fmt.Sprintf("route add %s dev eth0", n.Services()))
	for _, peer := range n.Nodes() {
		if peer != n.id {
			commands = append(commands, fmt.Sprintf("route add %s via %s", n.PodsOf(peer), n.IP(peer)))
		}
	}
	return shell.IP(ctx, commands...)
}

// sysctls turn on forwarding, and show the firewall what passes between pods of one node.
func (n node) sysctls() map[string]string {
	if !n.IPv6 {
		return map[string]string{"ipv4/ip_forward": "1", "bridge/bridge-nf-call-iptables": "1"}
	}
	return map[string]string{
		"ipv6/conf/all/forwarding":        "1",
		"bridge/bridge-nf-call-ip6tables": "1",
		// An address is unusable while it is checked for duplicates, and there are none.
		"ipv6/conf/eth0/accept_dad":    "0",
		"ipv6/conf/default/accept_dad": "0",
	}
}

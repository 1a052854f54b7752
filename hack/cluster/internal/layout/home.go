// Package layout says where the test cluster's files are and which addresses it uses.
package layout

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Versions of the programs that do not come from Debian.
const (
	KubernetesVersion = "1.34.3"
	CoreDNSVersion    = "1.8.4" // The newest on conda-forge.
	EtcdVersion       = "3.6.17"
	NextEtcdVersion   = "3.7.4" // What the tests upgrade to.

	FormerKubernetesVersion = "1.33.4" // What the tests upgrade from.
	KonnectivityVersion     = "0.36.0"
)

// KubernetesVersions are those that a worker can run.
var KubernetesVersions = []string{FormerKubernetesVersion, KubernetesVersion}

// Images that the cluster itself runs.
const (
	PauseImage   = "localhost/pause:1"
	CoreDNSImage = "localhost/coredns:" + CoreDNSVersion
)

// RuntimeSocket is containerd's address on a node. It differs from the usual one,
// so that no client can reach the host's containerd by mistake.
const RuntimeSocket = "/run/test-node/containerd.sock"

// Home is the directory that holds the cached programs and the cluster's state.
type Home string

// FindHome returns the Home under the user's cache directory.
func FindHome() (Home, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	home := Home(filepath.Join(cache, "shardplane-cluster"))
	for _, hidden := range []string{"/run/", "/var/run/", "/var/lib/", "/var/log/", "/dev/shm/"} {
		if strings.HasPrefix(string(home), hidden) {
			return "", fmt.Errorf("nodes cannot see %s; set XDG_CACHE_HOME to a directory outside %s", home, hidden)
		}
	}
	const longestSocketPath = 107
	if len(home.Socket()) > longestSocketPath {
		return "", fmt.Errorf("%s is too long for a socket; set XDG_CACHE_HOME to a shorter path", home.Socket())
	}
	return home, nil
}

// Path joins elements to the home directory.
func (h Home) Path(elements ...string) string {
	return filepath.Join(string(h), filepath.Join(elements...))
}

// CondaPrefix is the environment with Kubernetes and CoreDNS.
func (h Home) CondaPrefix() string {
	return h.Path("tools", "kubernetes-"+KubernetesVersion+"-coredns-"+CoreDNSVersion)
}

// Conda returns the path of a program from conda-forge.
func (h Home) Conda(program string) string { return filepath.Join(h.CondaPrefix(), "bin", program) }

// FormerPrefix is the environment with the former Kubernetes.
func (h Home) FormerPrefix() string { return h.Path("tools", "kubernetes-"+FormerKubernetesVersion) }

// Kubernetes returns the path of a program of one of KubernetesVersions.
func (h Home) Kubernetes(version, program string) string {
	if version == FormerKubernetesVersion {
		return filepath.Join(h.FormerPrefix(), "bin", program)
	}
	return h.Conda(program)
}

// Konnectivity returns the path of Konnectivity's "server" or "agent".
func (h Home) Konnectivity(part string) string {
	return h.Path("tools", "konnectivity-"+KonnectivityVersion, "proxy-"+part)
}

// Etcd returns the path of an etcd server.
func (h Home) Etcd(version string) string { return h.Path("tools", "etcd-"+version, "etcd") }

// State returns a path that lasts as long as the cluster.
func (h Home) State(elements ...string) string { return h.Path("state", filepath.Join(elements...)) }

// Disk is what a node sees as /var/lib.
func (h Home) Disk(n Node) string { return h.State("disks", n.Name()) }

// WorkerPrograms is a link to the directory of a worker's kubeadm and kubelet.
func (h Home) WorkerPrograms(n Node) string { return filepath.Join(h.Disk(n), "programs") }

// Kubeconfig returns the path of the credentials of "admin" or of a node.
func (h Home) Kubeconfig(user string) string { return h.State("pki", user+".kubeconfig") }

// Socket is where the rack takes requests.
func (h Home) Socket() string { return h.State("rack.sock") }

// RackLock is held by the rack's first process.
func (h Home) RackLock() string { return h.State("rack.lock") }

// NodeLock is held by a node's first process.
func (h Home) NodeLock(n Node) string { return h.State(n.Name() + ".lock") }

// Environ is the whole environment of the cluster's own processes.
func (h Home) Environ() []string {
	return []string{
		"PATH=" + h.Conda("") + ":/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME=" + h.State(),
		"XDG_CACHE_HOME=" + filepath.Dir(string(h)),
		"KUBECONFIG=" + h.Kubeconfig("admin"),
	}
}

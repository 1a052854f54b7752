// Package kubeflags builds the command lines of kube-apiserver, kube-controller-manager and
// kube-scheduler, for pods and for processes alike. The same plane gives the same flags in the same order.
package kubeflags

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
)

// Listen is where a server binds. A controller with port 0 serves nothing.
type Listen struct {
	IP   string
	Port int
}

// APIServer returns kube-apiserver's flags. The caller adds --advertise-address.
func APIServer(p *plane.Plane, pki credentials.Dir, listen Listen, endpoints func(shard.Shard) []string) []string {
	files := pki.APIServer(p)
	flags := []string{
		"--etcd-servers=" + strings.Join(endpoints(p.Shards[0]), ","),
		"--etcd-prefix=" + p.Record.KeyPrefix,
		"--etcd-cafile=" + files.Etcd.CA,
		"--etcd-certfile=" + files.Etcd.Cert,
		"--etcd-keyfile=" + files.Etcd.Key,
	}
	if overrides := shard.Overrides(p.Shards, endpoints); overrides != "" {
		flags = append(flags, "--etcd-servers-overrides="+overrides)
	}
	if slices.ContainsFunc(p.Shards, shard.Shard.InMemory) {
		// A shard that comes back empty has lost its leases, and Events fail for as long as one is reused.
		flags = append(flags, "--lease-reuse-duration-seconds=3")
	}
	return slices.Concat(flags, serving(p, listen), []string{
		"--tls-cert-file=" + files.Serving.Cert,
		"--tls-private-key-file=" + files.Serving.Key,
		"--client-ca-file=" + files.Serving.CA,
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",
		"--allow-privileged=true",
		"--service-cluster-ip-range=" + strings.Join(p.Record.ServiceCIDRs, ","),
		"--service-account-issuer=" + p.Record.Issuer,
		"--service-account-key-file=" + files.SigningKey,
		"--service-account-signing-key-file=" + files.SigningKey,
		"--proxy-client-cert-file=" + files.FrontProxy.Cert,
		"--proxy-client-key-file=" + files.FrontProxy.Key,
		"--requestheader-client-ca-file=" + files.FrontProxy.CA,
		"--requestheader-allowed-names=" + credentials.FrontProxyName,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		// An apiserver's own address means nothing inside the hosted cluster.
		"--endpoint-reconciler-type=none",
		"--shutdown-watch-termination-grace-period=5s",
	})
}

// ControllerManager returns kube-controller-manager's flags.
func ControllerManager(p *plane.Plane, pki credentials.Dir, listen Listen) []string {
	files := pki.ControllerManager()
	return append(controller(p, files, listen),
		"--cluster-name="+p.Name,
		"--use-service-account-credentials=true",
		"--service-account-private-key-file="+files.SigningKey,
		"--root-ca-file="+files.Trust,
		"--cluster-signing-cert-file="+files.CACert,
		"--cluster-signing-key-file="+files.CAKey,
		"--service-cluster-ip-range="+strings.Join(p.Record.ServiceCIDRs, ","),
		// It would create the default directory, which only root may. This one exists, and has no
		// subdirectory to be taken for a plugin.
		"--flex-volume-plugin-dir="+filepath.Dir(files.CACert),
	)
}

// Scheduler returns kube-scheduler's flags.
func Scheduler(p *plane.Plane, pki credentials.Dir, listen Listen) []string {
	return controller(p, pki.Scheduler(), listen)
}

func controller(p *plane.Plane, files credentials.ControllerFiles, listen Listen) []string {
	return append([]string{
		"--kubeconfig=" + files.Kubeconfig,
		"--authentication-kubeconfig=" + files.Kubeconfig,
		"--authorization-kubeconfig=" + files.Kubeconfig,
		"--leader-elect=true",
	}, serving(p, listen)...)
}

func serving(p *plane.Plane, listen Listen) []string {
	flags := []string{
		"--bind-address=" + listen.IP,
		"--secure-port=" + strconv.Itoa(listen.Port),
		"--profiling=false",
		"--tls-min-version=" + string(p.TLS.MinVersion),
	}
	if len(p.TLS.Ciphers) > 0 {
		flags = append(flags, "--tls-cipher-suites="+strings.Join(p.TLS.Ciphers, ","))
	}
	return flags
}

// LivePath is kube-apiserver's liveness probe. A restart cannot cure etcd, and the apiserver
// could not start again while a shard is away.
func LivePath(p *plane.Plane) string {
	path := "/livez?exclude=etcd"
	for i := range overrideChecks(p) {
		path += fmt.Sprintf("&exclude=etcd-override-%d", i)
	}
	return path
}

// ReadyPath is kube-apiserver's readiness probe. It leaves out every shard but the default one,
// so that the loss of Events is not the loss of everything.
func ReadyPath(p *plane.Plane) string {
	var excludes []string
	for i := range overrideChecks(p) {
		excludes = append(excludes, fmt.Sprintf("exclude=etcd-override-%d&exclude=etcd-override-readiness-%d", i, i))
	}
	if len(excludes) == 0 {
		return "/readyz"
	}
	return "/readyz?" + strings.Join(excludes, "&")
}

// ShardCheckPath is where kube-apiserver says whether it reaches a shard.
func ShardCheckPath(p *plane.Plane, s shard.Shard) string {
	if s.Name == shard.Default {
		return "/readyz/etcd"
	}
	return fmt.Sprintf("/readyz/etcd-override-%d", slices.Index(overrideChecks(p), serverSet(p, s)))
}

// overrideChecks lists the distinct sets of servers, in the order in which kube-apiserver numbers them.
func overrideChecks(p *plane.Plane) []string {
	var sets []string
	for _, s := range p.Shards[1:] {
		if set := serverSet(p, s); !slices.Contains(sets, set) {
			sets = append(sets, set)
		}
	}
	return sets
}

func serverSet(p *plane.Plane, s shard.Shard) string {
	return strings.Join(slices.Sorted(slices.Values(p.ServiceEndpoints(s))), ";")
}

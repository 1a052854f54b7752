// Package kubeflags builds the command lines of kube-apiserver, kube-controller-manager and
// kube-scheduler, for pods and for processes alike. The same plane gives the same flags in the same order.
package kubeflags

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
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
func APIServer(p *plane.Plane, pki credentials.Dir, listen Listen, etcd Etcd) []string {
	files := pki.APIServer(p)
	flags := etcd.flags(p, files.Etcd)
	// Behind the router, a move can add a shard in memory without a restart.
	if p.Routed && p.Managed() || slices.ContainsFunc(p.Shards, shard.Shard.InMemory) {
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
	}, issuers(p), []string{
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
		"--enable-bootstrap-token-auth=true",
		"--kubelet-client-certificate=" + files.Kubelet.Cert,
		"--kubelet-client-key=" + files.Kubelet.Key,
		// A node's name means nothing outside its own network.
		"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
	}, configFiles(p, pki), Extra(p.Spec.Configuration.APIServer.ProgramConfiguration))
}

func issuers(p *plane.Plane) (flags []string) {
	for _, url := range p.Record.Issuers(p.Spec) {
		flags = append(flags, "--service-account-issuer="+url)
	}
	// Or discovery would send clients to the apiserver's pod. Without TLS an issuer has no discovery.
	_, named := p.Spec.Configuration.APIServer.Flags["external-hostname"]
	if !p.Local && !named && strings.HasPrefix(p.Record.Issuer, "https://") {
		flags = append(flags, "--service-account-jwks-uri="+strings.TrimSuffix(p.Record.Issuer, "/")+"/openid/v1/jwks")
	}
	return flags
}

// configFiles names those of package serverconfig that the spec calls for.
func configFiles(p *plane.Plane, pki credentials.Dir) []string {
	file := func(name string) string { return pki.Path(credentials.ServerConfig, name) }
	c, flags := p.Spec.Configuration.APIServer, []string{"--encryption-provider-config=" + file(credentials.EncryptionFile)}
	if p.Konnectivity() {
		flags = append(flags, "--egress-selector-config-file="+file(credentials.EgressFile))
	}
	if len(c.Authentication.JWT) > 0 {
		flags = append(flags, "--authentication-config="+file(credentials.AuthenticationFile))
	}
	switch {
	case c.Audit == nil:
		return flags
	case c.Audit.Webhook == nil:
		flags = append(flags, "--audit-log-path=-")
	default:
		flags = append(flags, "--audit-webhook-config-file="+file(credentials.AuditWebhookFile))
	}
	return append(flags, "--audit-policy-file="+file(credentials.AuditPolicyFile))
}

// Extra returns a spec's own flags. They come last, so that they replace a default, or add to a list.
func Extra(c v1alpha1.ProgramConfiguration) (flags []string) {
	var gates []string
	for _, name := range slices.Sorted(maps.Keys(c.FeatureGates)) {
		gates = append(gates, fmt.Sprintf("%s=%t", name, c.FeatureGates[name]))
	}
	if len(gates) > 0 {
		flags = append(flags, "--feature-gates="+strings.Join(gates, ","))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Flags)) {
		flags = append(flags, "--"+name+"="+c.Flags[name])
	}
	return flags
}

// ControllerManager returns kube-controller-manager's flags.
func ControllerManager(p *plane.Plane, pki credentials.Dir, listen Listen) []string {
	files := pki.ControllerManager()
	return slices.Concat(controller(p, files, listen), []string{
		"--cluster-name=" + p.Name,
		"--controllers=*,bootstrapsigner,tokencleaner",
		"--use-service-account-credentials=true",
		"--service-account-private-key-file=" + files.SigningKey,
		"--root-ca-file=" + files.Trust,
		"--cluster-signing-cert-file=" + files.CACert,
		"--cluster-signing-key-file=" + files.CAKey,
		"--service-cluster-ip-range=" + strings.Join(p.Record.ServiceCIDRs, ","),
		// It would create the default directory, which only root may. This one exists, and has no
		// subdirectory to be taken for a plugin.
		"--flex-volume-plugin-dir=" + filepath.Dir(files.CACert),
	}, nodeRanges(p), Extra(p.Spec.Configuration.ControllerManager))
}

// nodeRanges has each node given a part of the pods' ranges, if there are any.
func nodeRanges(p *plane.Plane) (flags []string) {
	for _, r := range p.PodRanges() {
		family := "ipv6"
		if r.Addr().Is4() {
			family = "ipv4"
		}
		flags = append(flags, fmt.Sprintf("--node-cidr-mask-size-%s=%d", family, r.HostPrefix))
	}
	if flags == nil {
		return nil
	}
	return append(flags, "--allocate-node-cidrs=true", "--cluster-cidr="+p.PodCIDRs())
}

// Scheduler returns kube-scheduler's flags.
func Scheduler(p *plane.Plane, pki credentials.Dir, listen Listen) []string {
	return append(controller(p, pki.Scheduler(), listen), Extra(p.Spec.Configuration.Scheduler)...)
}

func controller(p *plane.Plane, files credentials.ControllerFiles, listen Listen) []string {
	flags := append([]string{
		"--kubeconfig=" + files.Kubeconfig,
		"--authentication-kubeconfig=" + files.Kubeconfig,
		"--authorization-kubeconfig=" + files.Kubeconfig,
		"--leader-elect=true",
	}, serving(p, listen)...)
	if p.Local {
		return flags
	}
	return append(flags, "--tls-cert-file="+files.Serving.Cert, "--tls-private-key-file="+files.Serving.Key)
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

// Literal keeps kubelet from reading $(NAME) in a user's text as a variable.
func Literal(args []string) []string {
	escaped := make([]string, len(args))
	for i, arg := range args {
		escaped[i] = strings.ReplaceAll(arg, "$", "$$")
	}
	return escaped
}

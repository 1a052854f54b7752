package node

import (
	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/pki"
)

// controlPlane runs as plain processes, which start faster than static pods.
func (n node) controlPlane() []daemon {
	ca, tokens, admin := pki.Cert(n.Home, "ca"), pki.Key(n.Home, "tokens"), n.Kubeconfig("admin")
	return []daemon{
		// The cluster's own data does not outlive the run, so it leaves the disk to the tests.
		{name: "etcd", command: []string{
			n.Etcd(layout.EtcdVersion), "--data-dir=/var/lib/etcd", "--unsafe-no-fsync", "--log-level=warn",
			// Off the usual ports, which tests forward to.
			"--listen-client-urls=http://127.0.0.1:1379", "--advertise-client-urls=http://127.0.0.1:1379",
			"--listen-peer-urls=http://127.0.0.1:1380",
		}},
		{name: "kube-apiserver", command: []string{
			"kube-apiserver",
			"--advertise-address=" + n.IP(n.id).String(),
			"--allow-privileged",
			"--authorization-mode=Node,RBAC",
			"--client-ca-file=" + ca,
			"--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
			"--etcd-servers=http://127.0.0.1:1379",
			"--kubelet-client-certificate=" + pki.Cert(n.Home, "admin"),
			"--kubelet-client-key=" + pki.Key(n.Home, "admin"),
			"--kubelet-preferred-address-types=InternalIP",
			"--service-account-issuer=https://kubernetes.default.svc." + n.Domain,
			"--service-account-key-file=" + tokens,
			"--service-account-signing-key-file=" + tokens,
			"--service-cluster-ip-range=" + n.Services().String(),
			"--tls-cert-file=" + pki.Cert(n.Home, "apiserver"),
			"--tls-private-key-file=" + pki.Key(n.Home, "apiserver"),
		}},
		{name: "kube-controller-manager", after: apiServes, command: []string{
			"kube-controller-manager", "--kubeconfig=" + admin, "--leader-elect=false", "--secure-port=0",
			"--flex-volume-plugin-dir=" + runDir + "/flex",
			"--kube-api-qps=100", "--kube-api-burst=200",
			"--root-ca-file=" + ca,
			"--service-account-private-key-file=" + tokens,
		}},
		{name: "kube-scheduler", after: apiServes, command: []string{
			"kube-scheduler", "--kubeconfig=" + admin, "--leader-elect=false", "--secure-port=0",
		}},
	}
}

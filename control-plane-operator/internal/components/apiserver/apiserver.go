// Package apiserver declares kube-apiserver.
package apiserver

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/exposure"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/podinit"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/support/component"
)

// Name is the component's name, and the app label of its pods.
const Name = "kube-apiserver"

type values struct {
	Name, Service            string
	Layout, Version          string
	Replicas, MaxUnavailable int32
	Pod                      pod.Values
	WaitArgs, Args           []string
	LivePath, ReadyPath      string
	// RouterArgs is empty for a pod that has no router.
	RouterArgs           []string
	SocketDir, RecordDir string
	Record               string
}

// socketDir is a volume of the pod's own, so nothing outside the pod can reach the router.
const socketDir = "/run/shardplane"

// Standby names the component of the apiservers that a restore starts beside those that serve.
const Standby = Name + "-standby"

// New declares the apiservers, which start after the managed shards that they need.
func New(p *plane.Plane, fleet pod.Fleet) (*component.Component, error) {
	c, err := declare(Name, p, fleet)
	if err != nil {
		return nil, err
	}
	exposure.Open(c, "service.yaml", p.Exposure(), p.APIEntrance(), nil)
	return c.With(component.ServesAPI), nil
}

// NewStandby declares the same pods as New does, with no traffic.
func NewStandby(p *plane.Plane, fleet pod.Fleet) (*component.Component, error) {
	c, err := declare(Standby, p, fleet)
	if err != nil {
		return nil, err
	}
	return c.OnlyIf(false, "service.yaml", "networkpolicy.yaml"), nil
}

func declare(name string, p *plane.Plane, fleet pod.Fleet) (*component.Component, error) {
	files := credentials.PodDir.APIServer(p)
	wait := []string{"--cacert=" + files.Etcd.CA, "--cert=" + files.Etcd.Cert, "--key=" + files.Etcd.Key, fmt.Sprint("--keyring=", p.Record.Keyring)}
	var shards []string
	for _, s := range p.Shards {
		if s.Managed() && (p.Awaits(s) || p.Built(s).Phase == record.Founding) {
			shards = append(shards, s.Names().Workload)
		}
		if p.Routed {
			continue
		}
		awaited := podinit.AwaitedShard{Name: s.Name, Endpoints: p.ServiceEndpoints(s)}
		if s.Managed() {
			awaited.Identity = new(p.Identity(s))
		}
		arg, err := json.Marshal(awaited)
		if err != nil {
			return nil, err
		}
		wait = append(wait, "--shard="+string(arg))
	}
	if p.Routed {
		wait = append(wait, "--plane="+p.Namespace, fmt.Sprint("--servers=", p.Record.ServerSet()))
	}
	// Go binds the unspecified IPv4 address for both families.
	listen := kubeflags.Listen{IP: "0.0.0.0", Port: plane.APIServerPort}
	etcd := kubeflags.Etcd{Endpoints: p.ServiceEndpoints, Socket: socketDir + "/router.sock"}
	return component.New(name, assets.KubeAPIServer, values{
		Name:           servers.Deployment(p.Record.ServerSet()),
		Service:        plane.APIServerService,
		Layout:         strconv.Itoa(p.Record.ServerSet()),
		Version:        p.Record.Versions().APIServers,
		Replicas:       p.APIServers(),
		MaxUnavailable: max(1, p.APIServers()/4),
		Pod:            pod.New(p, p.Images(fleet.Mirror).APIServer, files.Items),
		WaitArgs:       kubeflags.Literal(wait),
		Args:           kubeflags.Literal(kubeflags.APIServer(p, credentials.PodDir, listen, etcd)),
		LivePath:       kubeflags.LivePath(p),
		ReadyPath:      kubeflags.ReadyPath(p),
		RouterArgs:     kubeflags.Literal(routerArgs(p, etcd)),
		SocketDir:      socketDir,
		RecordDir:      router.RecordDir,
		Record:         record.ConfigMapName,
	}).
		After(shards...).
		OnlyIf(p.APIServers() > 1, "pdb.yaml"), nil
}

func routerArgs(p *plane.Plane, etcd kubeflags.Etcd) []string {
	if !p.Routed {
		return nil
	}
	serving := credentials.PodDir.APIServer(p).Serving
	return append(kubeflags.Router(p, credentials.PodDir, etcd),
		"--plane="+p.Namespace,
		fmt.Sprint("--live-address=:", plane.RouterLivePort),
		fmt.Sprint("--metrics-address=:", plane.RouterMetricsPort),
		"--metrics-cacert="+serving.CA,
		"--metrics-cert="+serving.Cert,
		"--metrics-key="+serving.Key,
		"--tls-min-version="+p.TLS.EtcdMinVersion(),
		"--cipher-suites="+strings.Join(p.TLS.Ciphers, ","))
}

// LimitRouter gives the router the limits that it lacks in a pod whose other init container has them, as a
// ResourceQuota may demand. A move can add it to a plane whose spec has never heard of it.
func LimitRouter(pod *corev1.PodSpec) {
	i := slices.IndexFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == router.Name })
	if i < 0 || pod.Containers[0].Name != Name {
		return
	}
	own := &pod.InitContainers[i].Resources
	for name, limit := range pod.InitContainers[0].Resources.Limits {
		if _, has := own.Limits[name]; has {
			continue
		}
		// It passes on what kube-apiserver then holds, so that one's limit is the safe one.
		for _, higher := range []corev1.ResourceList{pod.Containers[0].Resources.Limits, own.Requests} {
			if other := higher[name]; other.Cmp(limit) > 0 {
				limit = other
			}
		}
		own.Limits = maps.Collect(maps.All(own.Limits))
		own.Limits[name] = limit
	}
}

package exposure

import (
	"fmt"
	"strings"

	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/component"
)

type forwarder struct {
	Name, ProxyService    string
	Port                  int32
	ProxyPort, HealthPort int32
	Replicas              int32
	Pod                   pod.Values
	Command, Args         []string
}

// Konnectivity declares its server. That is a pod of its own, so that no agent's connection ends with an apiserver.
func Konnectivity(p *plane.Plane, fleet pod.Fleet) *component.Component {
	return forwarder{
		ProxyService: plane.ProxyService, ProxyPort: plane.ProxyPort, HealthPort: kubeflags.KonnectivityHealthPort,
		Pod:  pod.New(p, p.Images(fleet.Mirror).KonnectivityServer, credentials.PodDir.Konnectivity().Items),
		Args: kubeflags.KonnectivityServer(p, credentials.PodDir),
	}.declare(p, p.TunnelEntrance())
}

// Relay declares the server that takes the outer TLS off the connections of the hosted cluster's pods.
func Relay(p *plane.Plane) *component.Component {
	files := credentials.PodDir.Relay()
	f := forwarder{
		Pod:     pod.New(p, "", files.Items),
		Command: []string{"control-plane-operator", "relay"},
		Args: []string{
			fmt.Sprint("--listen-port=", plane.RelayPort), "--cert=" + files.Serving.Cert, "--key=" + files.Serving.Key,
			"--to=" + strings.TrimPrefix(plane.APIServerURL(p.Namespace), "https://"),
		},
	}
	f.Pod.Image = f.Pod.ToolsImage
	return f.declare(p, p.RelayEntrance())
}

func (f forwarder) declare(p *plane.Plane, e plane.Entrance) *component.Component {
	f.Name, f.Port, f.Replicas = e.Service, e.ServicePort, p.Replicas()
	c := component.New(f.Name, assets.Forwarder, f).OnlyIf(p.Replicas() > 1, "pdb.yaml")
	Open(c, "services.yaml", p.Exposure(), e, nil)
	return c
}

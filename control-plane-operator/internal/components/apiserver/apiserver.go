// Package apiserver declares kube-apiserver.
package apiserver

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podinit"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kubeflags"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/record"
	"github.com/shardplane/shardplane/support/component"
)

// Name is the component's name, and the app label of its pods.
const Name = "kube-apiserver"

type values struct {
	Name, Service       string
	Layout              string
	Replicas            int32
	Spec                *v1alpha1.HostedControlPlaneSpec
	Pod                 pod.Values
	WaitArgs, Args      []string
	LivePath, ReadyPath string
}

// Deployment names the apiservers of the record's layout.
func Deployment(rec *record.Record) string { return fmt.Sprintf("%s-%d", Name, rec.Layout) }

// New declares the apiservers, which start after every managed shard.
func New(p *plane.Plane, fleet pod.Fleet) (*component.Component, error) {
	files := credentials.PodDir.APIServer(p)
	wait := []string{"--cacert=" + files.Etcd.CA, "--cert=" + files.Etcd.Cert, "--key=" + files.Etcd.Key}
	var shards []string
	for _, s := range p.Shards {
		awaited := podinit.AwaitedShard{Name: s.Name, Endpoints: p.ServiceEndpoints(s)}
		if s.Managed() {
			awaited.Identity = new(p.Identity(s))
			shards = append(shards, s.Names().Workload)
		}
		arg, err := json.Marshal(awaited)
		if err != nil {
			return nil, err
		}
		wait = append(wait, "--shard="+string(arg))
	}
	// Go binds the unspecified IPv4 address for both families.
	listen := kubeflags.Listen{IP: "0.0.0.0", Port: plane.APIServerPort}
	return component.New(Name, assets.KubeAPIServer, values{
		Name:      Deployment(p.Record),
		Service:   plane.APIServerService,
		Layout:    strconv.Itoa(p.Record.Layout),
		Replicas:  p.Replicas(),
		Spec:      p.Spec,
		Pod:       pod.New(p, fleet, pod.Image{Override: p.Spec.Images.KubeAPIServer, Name: Name, Tag: p.Record.Version}, files.Items),
		WaitArgs:  pod.Literal(wait),
		Args:      pod.Literal(kubeflags.APIServer(p, credentials.PodDir, listen, p.ServiceEndpoints)),
		LivePath:  kubeflags.LivePath(p),
		ReadyPath: kubeflags.ReadyPath(p),
	}).
		With(component.ServesAPI).
		After(shards...).
		OnlyIf(p.Replicas() > 1, "pdb.yaml"), nil
}

// Package mover declares the pod that carries out a move.
package mover

import (
	"fmt"

	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
)

// Name is the component's name, and the app label of its pod. It agrees with assets/etcd.
const Name = "shardplane-mover"

type values struct {
	Name, Namespace string
	Record, Service string
	Servers         []string
	Pod             pod.Values
	Args            []string
}

// New declares the mover of a plane that has a move.
func New(p *plane.Plane) *component.Component {
	before, after := p.Record.Layouts()
	return component.New(Name, assets.Mover, values{
		Name:      Name,
		Namespace: p.Namespace,
		Record:    record.ConfigMapName,
		Service:   plane.APIServerService,
		Servers:   []string{servers.Deployment(before.Number), servers.Deployment(after.Number)},
		Pod:       pod.New(p, "", credentials.MoverItems()),
		Args: []string{
			"--namespace=" + p.Namespace,
			fmt.Sprint("--layout=", after.Number),
			fmt.Sprint("--apiservers=", p.Replicas()),
			fmt.Sprint("--bytes-per-second=", p.MoveRate()),
		},
	})
}

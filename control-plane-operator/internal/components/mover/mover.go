// Package mover declares the pod that carries out a move.
package mover

import (
	"fmt"

	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
)

// Name is the component's name, and the app label of its pod.
const Name = seeds.MoverName

type values struct {
	Name, Namespace, OperatorNamespace string
	Record                             string
	Pod                                pod.Values
	Args                               []string
}

// New declares the mover of a plane that has a move.
func New(p *plane.Plane, fleet pod.Fleet) *component.Component {
	return component.New(Name, assets.Mover, values{
		Name:              Name,
		Namespace:         p.Namespace,
		OperatorNamespace: fleet.Namespace,
		Record:            record.ConfigMapName,
		Pod:               pod.New(p, "", credentials.MoverItems(p.Record.Arbiter().Built())),
		Args: []string{
			"--namespace=" + p.Namespace,
			fmt.Sprint("--layout=", p.Record.Moves.Layout),
			fmt.Sprint("--bytes-per-second=", p.MoveRate()),
		},
	})
}

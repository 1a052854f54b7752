package router

import (
	"fmt"
	"os"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Config is a layout, and the way to its shards.
type Config struct {
	KeyPrefix string
	// Shards has the default shard first.
	Shards []Shard
	// Move is set from when its destinations run until its clean-up is done. The routes then go by it.
	Move *Move
}

// Move is the way between two layouts. Which of them has a kind, the shards themselves say.
type Move struct {
	// Layout is the number of After, and Arbiter is the record's.
	Layout        int
	Arbiter       string
	Before, After []Shard
}

// Shard is one etcd cluster.
type Shard struct {
	Name       string
	Generation int
	Kinds      []string
	// Endpoints may each lead to any member, as a Service does.
	Endpoints []string
	// Identity is what a managed shard must say that it is. Any other gets no guard: it is not ours to write to.
	Identity *record.Identity
}

// Endpoints says where a runtime has a shard.
type Endpoints func(shard.Shard) []string

// Plane reads the record of the plane that a flag names, with the way to its shards.
type Plane func(name string) (*record.Record, Endpoints, error)

// RecordDir is where an apiserver's pod mounts the record.
const RecordDir = "/etc/shardplane/record"

// InPod is the Plane of a namespace. Kubelet updates its file up to a minute late, which the guard makes safe.
func InPod(namespace string) (*record.Record, Endpoints, error) {
	data, err := os.ReadFile(RecordDir + "/" + record.ConfigMapKey)
	if err != nil {
		return nil, nil, err
	}
	rec, err := record.Decode(data)
	return rec, func(s shard.Shard) []string { return plane.ServiceEndpoints(s, namespace) }, err
}

// Config reads the present one for a set of apiservers.
func (p Plane) Config(name string, servers int) (Config, error) {
	rec, endpoints, err := p(name)
	switch {
	case err != nil:
		return Config{}, err
	case rec.ServerSet() == servers:
	case rec.Move != nil && rec.Move.ServerSet() == servers:
		rec = rec.Other()
	default:
		return Config{}, fmt.Errorf("the plane's record has the apiservers of set %d, not %d", rec.ServerSet(), servers)
	}
	moving := rec.Move.Live() && !rec.Move.In(v1alpha1.MovePreparing, v1alpha1.MoveRetiring)
	shardsOf := func(layout record.Layout) (shards []Shard) {
		for _, place := range layout.Places {
			built := rec.Generation(place.Name, place.Generation)
			s := Shard{Name: place.Name, Generation: place.Generation, Kinds: place.Kinds, Endpoints: endpoints(built.Built())}
			if built.Built().Managed() {
				s.Identity = new(rec.Identity(built))
			}
			if moving {
				s.Identity = new(rec.IdentityInMove(built))
			}
			shards = append(shards, s)
		}
		return shards
	}
	c := Config{KeyPrefix: rec.KeyPrefix, Shards: shardsOf(rec.Now())}
	if moving {
		before, after := rec.Layouts()
		c.Move = &Move{Layout: after.Number, Arbiter: rec.Move.Arbiter, Before: shardsOf(before), After: shardsOf(after)}
	}
	return c, nil
}

// Package controllers declares kube-controller-manager and kube-scheduler, which run alike.
package controllers

import (
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/component"
)

type values struct {
	Name, Version string
	Port          int
	Replicas      int32
	// Restored tells the pods from after a restore in place from those before it.
	Restored int
	Pod      pod.Values
	Args     []string
}

type controller struct {
	name, image string
	port        int
	files       credentials.ControllerFiles
	flags       func(*plane.Plane, credentials.Dir, kubeflags.Listen) []string
}

// Manager declares kube-controller-manager.
func Manager(p *plane.Plane, fleet pod.Fleet) *component.Component {
	return controller{
		name: "kube-controller-manager", image: p.Images(fleet.Mirror).ControllerManager, port: 10257,
		files: credentials.PodDir.ControllerManager(), flags: kubeflags.ControllerManager,
	}.declare(p)
}

// Scheduler declares kube-scheduler.
func Scheduler(p *plane.Plane, fleet pod.Fleet) *component.Component {
	return controller{
		name: "kube-scheduler", image: p.Images(fleet.Mirror).Scheduler, port: 10259,
		files: credentials.PodDir.Scheduler(), flags: kubeflags.Scheduler,
	}.declare(p)
}

func (c controller) declare(p *plane.Plane) *component.Component {
	return component.New(c.name, assets.KubeController, values{
		Name:     c.name,
		Version:  p.Record.Versions().Controllers,
		Port:     c.port,
		Replicas: p.Replicas(),
		Restored: p.Record.Restores.Layout,
		Pod:      pod.New(p, c.image, c.files.Items),
		Args:     kubeflags.Literal(c.flags(p, credentials.PodDir, kubeflags.Listen{IP: "0.0.0.0", Port: c.port})),
	}).
		With(component.NeedsAPI).
		OnlyIf(p.Replicas() > 1, "pdb.yaml")
}

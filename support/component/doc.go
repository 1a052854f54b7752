// Package component runs workloads that are declared as a folder of YAML templates and a few lines
// of Go.
//
// [New] declares a component. [Builder.Build] turns components into a [Plan] without any I/O, so
// golden tests, offline rendering and a controller share one path. [Engine.Apply] makes a cluster
// match the plan, prunes what the plan no longer holds, and reports on each component. It sends no
// write request when nothing changed.
//
// The engine never waits. Its caller must watch the kinds that it applies, and call it again when
// one of the objects changes.
package component

const (
	// Label names the component that an object belongs to.
	Label = "shardplane.io/component"

	// KeepAnnotation set to "true" makes an object outlive its component and its owner: the
	// engine gives it no owner reference and never deletes it.
	KeepAnnotation = "shardplane.io/keep"

	// ConfigHashAnnotation on a pod template changes with the configuration that the pod uses.
	ConfigHashAnnotation = "shardplane.io/config-hash"

	// appliedHashAnnotation identifies the request that last configured an object.
	appliedHashAnnotation = "shardplane.io/applied-hash"
)

package component

import "fmt"

// Report is the outcome of one call of [Engine.Apply].
type Report struct {
	// Components holds each component of the plan, after those that it depends on.
	Components []Status
	// Changes is empty when the cluster already matched the plan.
	Changes []Change
}

// Status is the state of one component.
type Status struct {
	Name string
	// Ready means that the component serves: each of its workloads has an available replica.
	Ready bool
	// Settled means that it is also fully applied, with every replica updated and ready.
	Settled bool
	// Reason is that of the first object that is stuck. It is empty while time alone may settle the component.
	Reason Reason
	// Message says what the component waits for or why it is stuck. For a settled one it holds
	// only remarks, such as that an Ingress has no address, and is usually empty.
	Message string
}

// Reason says, for programs, why a workload is stuck.
type Reason string

// The reasons.
const (
	// ProgressDeadlineExceeded is for a Deployment whose new pods have not turned ready in its time.
	ProgressDeadlineExceeded Reason = "ProgressDeadlineExceeded"
	// ReplicaFailure is for a Deployment whose pods are refused.
	ReplicaFailure Reason = "ReplicaFailure"
	// JobFailed is for a Job that has given up.
	JobFailed Reason = "JobFailed"
)

// Change is something that happened to one object.
type Change struct {
	Kind, Name string
	Action     Action
}

func (c Change) String() string { return fmt.Sprintf("%s/%s %s", c.Kind, c.Name, c.Action) }

// Action is what the engine did to an object.
type Action string

// The actions. Kept is reported once, when an object that is not safe to prune leaves the plan.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Deleted    Action = "deleted"
	Kept       Action = "kept"
	Recreating Action = "deleted, to be re-created"
)

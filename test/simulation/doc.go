// Package simulation runs package reconcile, as it is, on a Runtime that exists only in memory.
//
// Each seed gives a plane, and a storm of edits, faults and crashes. Every call that a pass or a job makes of
// its runtime waits for the scheduler, so anything can happen between any two, and the clock is a fake one.
// The invariants of docs/architecture.md are checked throughout. After the storm the plane must reach its
// spec, and then write nothing.
//
// The members start by the real member.Decide, and keys are made and rotated by the real code. Raft, kubelet
// and the hosted API are models. Moves are left out, because a mover needs a real etcd; restores in place are not.
package simulation

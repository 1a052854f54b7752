// Package observed holds what has been seen of a plane: first what a runtime says of its programs, and then
// what the background jobs make of that. It has no rule about what to do.
package observed

import (
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/support/stateful"
)

// Members is what a runtime knows of one shard without asking etcd.
type Members struct {
	// List has an entry for each member that the shard should have.
	List []Member
	// Version changes with anything that is worth a new observation.
	Version string
	// Template identifies the configuration that a new instance gets, and Stamp is the record's for that.
	Template, Stamp string
	// Current is false until the runtime can tell which instances have that configuration.
	Current bool
	// Quota is the one in that configuration, or zero if it is not known.
	Quota int64
	// Probed is true if the runtime keeps Ready up to date by itself, as kubelet does.
	Probed bool
	// Refusal says why missing instances are not made, if that is known.
	Refusal string
	// NoNewVolumes says why no member can be given a new volume, if that is so.
	NoNewVolumes string
	// Unused are the volumes that no member runs on. Leftovers is true until those of former members are gone.
	Unused    []Volume
	Leftovers bool
	// SmallestVolume is in bytes, and zero when that is not known.
	SmallestVolume int64
	Status         stateful.Status
}

// Member is one member's instance, which is a pod or a process, and its volume.
type Member struct {
	Name string
	// Process has no Instance while there is none. Its Stranded and Disk are set only by Inspect.
	heal.Process
	Created, UnreadySince time.Time
	Node                  string
	// Ready means that clients are sent to it, and Running that etcd runs.
	Ready, Running bool
	// Updated and Outdated are both false while the runtime cannot tell.
	Updated, Outdated bool
	// Trouble completes a sentence about a member that cannot run. Failed is true if waiting will not help.
	Trouble string
	Failed  bool
	// Pinned is true while the runtime could not make another instance of it.
	Pinned bool

	Volume Volume
	// Ephemeral is true if its data is in memory that ends with the instance, and Doomed if its volume does.
	Ephemeral, Doomed bool
	// HasCrashed is true once etcd has ended in this instance.
	HasCrashed bool
	// Misplaced is true while it runs on another type of storage than the record has.
	Misplaced bool
	// MustReplace is true if it has to give up its volume, and Expanding while that grows in place.
	MustReplace, Expanding bool
	// Unbound is true while its volume has yet to be made.
	Unbound bool
}

// Present reports whether it has an instance that has not been told to end.
func (m Member) Present() bool { return m.Instance != "" && !m.Stopping }

// Volume is a claim or a directory. ID tells it from a later one of the same name.
type Volume struct{ Name, ID string }

// Missing reports whether any member lacks an instance.
func Missing(members []Member) bool {
	return slices.ContainsFunc(members, func(m Member) bool { return m.Instance == "" })
}

// Processes are the members as package heal needs them.
func (m Members) Processes() []heal.Process {
	processes := make([]heal.Process, len(m.List))
	for i, member := range m.List {
		processes[i] = member.Process
	}
	return processes
}

package observed

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/semver"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/support/component"
)

// Programs is what a runtime knows of all that it runs for a plane.
type Programs struct {
	// Instances are those that run or may come to, also those that are ending.
	Instances []Instance
	// ReadyServers counts the apiservers that clients are sent to.
	ReadyServers int32
	// UpdatedServers counts those that are configured as the newest would be, and ServerSelector selects their pods.
	UpdatedServers int32
	ServerSelector string
}

// Instance is a pod or a process.
type Instance struct {
	Name, ID string
	// Program is a component's name, or a shard's workload. Only an apiserver has a ServerSet, and is Routed.
	Program   string
	ServerSet int
	Routed    bool
	// Since is when its program began to run. It is zero while that does not.
	Since           time.Time
	Ready, Stopping bool
	// Started is true once it has answered a probe. One that ends before that has written nothing.
	Started bool
	// Lost is true if its node is gone.
	Lost bool
	// Version is the Kubernetes that it was made for. With OwnImage it may run another.
	Version  string
	OwnImage bool
	// Keys identifies the credentials that it was started with.
	Keys string
	// Trouble completes a sentence about an instance that cannot run.
	Trouble string
}

// Serves reports whether it is ready and is to stay so.
func (i Instance) Serves() bool { return i.Ready && !i.Stopping }

// Of returns a program's instances.
func (p Programs) Of(program string) []Instance {
	return slices.DeleteFunc(slices.Clone(p.Instances), func(i Instance) bool { return i.Program != program })
}

// Servers returns the apiservers of one set.
func (p Programs) Servers(set int) []Instance {
	return slices.DeleteFunc(p.Of(kubebin.APIServer), func(i Instance) bool { return i.ServerSet != set })
}

// CountServers counts the apiservers of one set, but for those that are ending.
func (p Programs) CountServers(set int) v1alpha1.APIServersStatus {
	status := v1alpha1.APIServersStatus{ReadyReplicas: p.ReadyServers, UpdatedReplicas: p.UpdatedServers, Selector: p.ServerSelector}
	counts := map[string]int32{}
	for _, server := range p.Servers(set) {
		if !server.Stopping {
			status.Replicas++
			counts[server.Version]++
		}
	}
	for _, version := range slices.SortedFunc(maps.Keys(counts), semver.Compare) {
		status.Versions = append(status.Versions, v1alpha1.VersionCount{Version: version, Replicas: counts[version]})
	}
	return status
}

// Applied is how things stand once a runtime has been given the record.
type Applied struct {
	// Components leave out those that are there only for a move, a backup, a restore or a route.
	Components []component.Status
	// Workloads are what is now meant to run, whether or not it is held.
	Workloads []Workload
	// MoveTrouble says what keeps a component of the move from running.
	MoveTrouble string
}

// Workload is the instances that one Program is to have.
type Workload struct {
	Program  string
	Replicas int32
	Keys     string
}

// Backup is how the record's backup stands.
type Backup struct {
	// Started is true once it runs. Until then, Trouble may say why not.
	Started bool
	Trouble string
	// One of these is set once it has ended.
	Outcome *v1alpha1.BackupOutcome
	Failure error
}

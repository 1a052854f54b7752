// Package symptoms says how a fault shows in a plane's conditions. The tests of pods and of processes
// both go by it, so that the two cannot drift apart.
package symptoms

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// The faults of a shard strike one that has a single member, and is not the default one.
const (
	None = "Available=True EtcdAvailable=True Degraded=False Ready=True"
	// MemberDown is a drained pod, or a frozen process.
	MemberDown = "Available=True EtcdAvailable=False/EtcdWaitingForQuorum Degraded=True/ShardUnavailable Ready=False/ShardUnavailable"
	// VolumeOutOfReach is a node that is off, or a disk that is not mounted.
	VolumeOutOfReach = "Available=True EtcdAvailable=False/EtcdWaitingForQuorum Degraded=True/QuorumLost Ready=False/QuorumLost"
	// LeasesRefused follows from LeaseWebhook.
	LeasesRefused = "Available=True EtcdAvailable=True Degraded=True/ControllersNotLeading Ready=False/ControllersNotLeading"
)

// Of gives the conditions that a person is paged by, with the reason of each that is not as usual.
func Of(conditions []metav1.Condition) string {
	var words []string
	for _, kind := range []string{v1alpha1.ConditionAvailable, v1alpha1.ConditionEtcdAvailable, v1alpha1.ConditionDegraded, v1alpha1.ConditionReady} {
		c := meta.FindStatusCondition(conditions, kind)
		if c == nil {
			continue
		}
		word := fmt.Sprintf("%s=%s", kind, c.Status)
		if !slices.Contains(strings.Fields(None), word) {
			word += "/" + c.Reason
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

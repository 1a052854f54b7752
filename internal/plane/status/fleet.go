package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Fleet is what `shardplane list` says.
type Fleet []Summary

// Summary is what a plane's resource alone says of it.
type Summary struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	Created   metav1.Time `json:"created"`
	Version   string      `json:"version,omitempty"`
	// Wave is the label's value as it is written.
	Wave           string    `json:"wave,omitempty"`
	State          State     `json:"state"`
	Shards         int       `json:"shards"`
	Members        int32     `json:"members"`
	HealthyMembers int32     `json:"healthyMembers"`
	Attention      []Concern `json:"attention"`
	// Restorable is set for a plane with continuous backup.
	Restorable []v1alpha1.TimeSpan `json:"restorable,omitempty"`
	// LastBackup is the time of the newest one that has succeeded.
	LastBackup metav1.Time `json:"lastBackup,omitzero"`
	// Usage is set only for the wide table.
	Usage *Usage `json:"-"`
}

// State is a plane's conditions in one word.
type State string

// The states. A plane has the first that applies.
const (
	Deleting    State = "Deleting"
	Pending     State = "Pending"
	Hibernated  State = "Hibernated"
	Quiesced    State = "Quiesced"
	Unavailable State = "Unavailable"
	Degraded    State = "Degraded"
	Paused      State = "Paused"
	Progressing State = "Progressing"
	Available   State = "Available"
)

// Concern is something that a person should look at.
type Concern struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Summarize reads a plane's resource.
func Summarize(hcp *v1alpha1.HostedControlPlane) Summary {
	s := Summary{
		Namespace: hcp.Namespace, Name: hcp.Name, Created: hcp.CreationTimestamp, Version: hcp.Status.Version,
		Wave: hcp.Labels[v1alpha1.WaveLabel], State: stateOf(hcp), Shards: len(hcp.Status.Shards),
	}
	for _, shard := range hcp.Status.Shards {
		s.Members, s.HealthyMembers = s.Members+shard.Replicas, s.HealthyMembers+shard.HealthyReplicas
	}
	if c := hcp.Status.Backups.Continuous; c != nil {
		s.Restorable = c.Restorable
	}
	if last := hcp.Status.Backups.LastSuccess; last != nil {
		s.LastBackup = last.Time
	}
	s.Attention = concerns(&hcp.Status, hcp.Generation, s.State)
	return s
}

func stateOf(hcp *v1alpha1.HostedControlPlane) State {
	conditions := hcp.Status.Conditions
	available, progressing := meta.FindStatusCondition(conditions, v1alpha1.ConditionAvailable), meta.FindStatusCondition(conditions, v1alpha1.ConditionProgressing)
	switch {
	case hcp.DeletionTimestamp != nil:
		return Deleting
	case available == nil:
		return Pending
	case available.Reason == v1alpha1.ReasonHibernated:
		return Hibernated
	case available.Reason == v1alpha1.ReasonQuiesced:
		return Quiesced
	case available.Status != metav1.ConditionTrue:
		return Unavailable
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionDegraded), meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionEtcdAvailable):
		return Degraded
	case progressing != nil && progressing.Reason == v1alpha1.ReasonPaused:
		return Paused
	case progressing != nil && progressing.Status == metav1.ConditionTrue:
		return Progressing
	}
	return Available
}

// concerns lists the gravest first, and each reason once.
func concerns(s *v1alpha1.HostedControlPlaneStatus, generation int64, state State) []Concern {
	all := []Concern{}
	add := func(reason, message string) {
		if !slices.ContainsFunc(all, func(c Concern) bool { return c.Reason == reason }) {
			all = append(all, Concern{reason, message})
		}
	}
	condition := func(kind string, bad metav1.ConditionStatus, reason string) {
		if c := meta.FindStatusCondition(s.Conditions, kind); c != nil && c.Status == bad {
			add(cmp.Or(reason, c.Reason), c.Message)
		}
	}
	if s.ObservedGeneration != generation && state != Deleting {
		add("NotObserved", "no operator has answered the present spec")
	}
	if state == Unavailable {
		condition(v1alpha1.ConditionAvailable, metav1.ConditionFalse, "")
	}
	condition(v1alpha1.ConditionDegraded, metav1.ConditionTrue, "")
	if state == Degraded && len(all) == 0 {
		condition(v1alpha1.ConditionEtcdAvailable, metav1.ConditionFalse, "") // it has not been away for long
	}
	condition(v1alpha1.ConditionValidConfiguration, metav1.ConditionFalse, "")
	for _, shard := range s.Shards {
		if h := shard.Healing; h != nil {
			add(h.Reason, "shard "+shard.Name+": "+h.Message)
		}
	}
	if state != Hibernated && state != Quiesced {
		condition(v1alpha1.ConditionExposed, metav1.ConditionFalse, "NotExposed")
	}
	condition(v1alpha1.ConditionAddOnsFailing, metav1.ConditionTrue, v1alpha1.ConditionAddOnsFailing)
	if c := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionSurvivesNodeLoss); c != nil && c.Reason == v1alpha1.ReasonMembersShareNode {
		add(c.Reason, c.Message)
	}
	condition(v1alpha1.ConditionBackupOverdue, metav1.ConditionTrue, v1alpha1.ConditionBackupOverdue)
	condition(v1alpha1.ConditionBackupLagging, metav1.ConditionTrue, v1alpha1.ConditionBackupLagging)
	if c := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionOutdated); c != nil && (c.Reason == v1alpha1.ReasonAwaitingHealth || c.Reason == v1alpha1.ReasonRolling && len(all) > 0) {
		add("HoldsUpRollout", c.Message)
	}
	for _, a := range s.Certificates.Authorities {
		if r := a.Rotation; r != nil && r.Phase == v1alpha1.RotationAwaitingConfirmation {
			add(string(r.Phase), "rotation of "+a.Name+": "+r.Message)
		}
	}
	return all
}

// WriteJSON writes the form for programs, in which the lists are never null.
func (f Fleet) WriteJSON(w io.Writer) error {
	return WriteJSON(w, struct {
		Planes Fleet `json:"planes"`
	}{append(Fleet{}, f...)})
}

// WriteText writes a row for each plane. Those that need attention come last, where a terminal still shows them.
func (f Fleet) WriteText(w io.Writer, now time.Time) error {
	if len(f) == 0 {
		return nil
	}
	header := "NAMESPACE\tNAME\tSTATE\tVERSION\tWAVE\tSHARDS\tMEMBERS\tAGE\tATTENTION"
	continuous := slices.ContainsFunc(f, func(s Summary) bool { return len(s.Restorable) > 0 })
	if continuous {
		header += "\tRESTORABLE"
	}
	if f[0].Usage != nil {
		header += "\tFULLEST QUOTA\tBACKUP AGE\tCPU REQUESTS\tMEMORY REQUESTS"
	}
	var well, unwell []string
	for _, s := range f {
		row := s.row(now)
		if continuous {
			row += "\t" + describeReach(s.Restorable, now)
		}
		if s.Usage != nil {
			row += "\t" + s.wideCells(now)
		}
		if len(s.Attention) == 0 {
			well = append(well, row)
		} else {
			unwell = append(unwell, row)
		}
	}
	return WriteTable(w, slices.Concat([]string{header}, well, unwell))
}

func (s Summary) row(now time.Time) string {
	var reasons []string
	for _, c := range s.Attention {
		reasons = append(reasons, c.Reason)
	}
	members := blank
	if s.Members > 0 {
		members = fmt.Sprintf("%d/%d", s.HealthyMembers, s.Members)
	}
	return strings.Join([]string{
		s.Namespace, s.Name, string(s.State), cmp.Or(s.Version, blank), cmp.Or(s.Wave, blank), fmt.Sprint(s.Shards), members,
		duration.HumanDuration(now.Sub(s.Created.Time)), cmp.Or(strings.Join(reasons, ","), blank),
	}, "\t")
}

// Tally says how many planes there are, and how many need attention.
func (f Fleet) Tally() string {
	unwell := len(slices.DeleteFunc(slices.Clone(f), func(s Summary) bool { return len(s.Attention) == 0 }))
	if len(f) == 0 {
		return "No planes were found."
	}
	return fmt.Sprintf("Planes: %d. In need of attention: %d.", len(f), unwell)
}

package stateful

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// StrategyType says who restarts the pods of an older revision.
type StrategyType string

const (
	// RollingUpdate restarts one pod at a time, from the highest ordinal down to the partition.
	RollingUpdate StrategyType = "RollingUpdate"
	// OnDelete restarts none. A pod that is deleted comes back at the newest revision.
	OnDelete StrategyType = "OnDelete"
)

// Strategy says how pods get to a new revision. It can be a field of a custom resource.
type Strategy struct {
	// Type is RollingUpdate, the default, or OnDelete.
	Type StrategyType `json:"type,omitempty"`
	// RollingUpdate limits a rolling update to some of the replicas.
	RollingUpdate *Rolling `json:"rollingUpdate,omitempty"`
}

// Rolling holds the settings of a rolling update.
type Rolling struct {
	// Partition is the number of replicas, from the first one on, that stay at their revision.
	Partition *int32 `json:"partition,omitempty"`
	// MaxSurge is always refused. It is here so that a Deployment's settings get a clear answer.
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
}

// Partitioned returns a rolling update that leaves the first n replicas at their revision.
func Partitioned(n int32) Strategy {
	return Strategy{Type: RollingUpdate, RollingUpdate: &Rolling{Partition: &n}}
}

// Validate returns all that is wrong with the strategy, which stands at path.
func (s Strategy) Validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if s.Type != "" && s.Type != RollingUpdate && s.Type != OnDelete {
		errs = append(errs, field.NotSupported(path.Child("type"), s.Type, []StrategyType{RollingUpdate, OnDelete}))
	}
	rolling, path := s.RollingUpdate, path.Child("rollingUpdate")
	if rolling == nil {
		return errs
	}
	if s.Type == OnDelete {
		return append(errs, field.Forbidden(path, "OnDelete restarts no pod; remove this block, or use the type RollingUpdate"))
	}
	if rolling.MaxSurge != nil {
		errs = append(errs, field.Forbidden(path.Child("maxSurge"), "a replica's name and volumes serve one pod at a time; remove this field"))
	}
	if rolling.Partition == nil {
		errs = append(errs, field.Required(path.Child("partition"), "say how many replicas stay at their revision, or remove the block to update all"))
	} else if *rolling.Partition < 0 {
		errs = append(errs, field.Invalid(path.Child("partition"), *rolling.Partition, "must be 0 or more"))
	}
	return errs
}

// Holds reports whether the strategy leaves a replica at its revision. The first replica is 0.
func (s Strategy) Holds(ordinal int) bool { return s.Type == OnDelete || ordinal < int(s.partition()) }

func (s Strategy) partition() int32 {
	if s.RollingUpdate == nil || s.RollingUpdate.Partition == nil {
		return 0
	}
	return *s.RollingUpdate.Partition
}

// DeepCopyInto copies s into out, as generated code expects of a field of a custom resource.
func (s *Strategy) DeepCopyInto(out *Strategy) {
	*out = *s
	if s.RollingUpdate != nil {
		out.RollingUpdate = &Rolling{Partition: clone(s.RollingUpdate.Partition), MaxSurge: clone(s.RollingUpdate.MaxSurge)}
	}
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func strategyOf(set *appsv1.StatefulSet) Strategy {
	s := Strategy{Type: StrategyType(set.Spec.UpdateStrategy.Type)}
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		s.RollingUpdate = &Rolling{Partition: rolling.Partition}
	}
	return s
}

// setOn always spells out the partition. Without one, Kubernetes brings a deleted pod back at the
// old revision, and a block that we never owned would stand in the way of a change to OnDelete.
func (s Strategy) setOn(set *appsv1.StatefulSet) {
	update := appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	if s.Type != OnDelete {
		update.Type = appsv1.RollingUpdateStatefulSetStrategyType
		update.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(s.partition())}
		if rendered := set.Spec.UpdateStrategy.RollingUpdate; rendered != nil {
			update.RollingUpdate.MaxUnavailable = rendered.MaxUnavailable
		}
	}
	set.Spec.UpdateStrategy = update
}

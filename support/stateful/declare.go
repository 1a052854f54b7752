package stateful

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

const (
	defaultHistoryLimit int32 = 10
	// maxNameLength leaves room for the hash in a pod's revision label.
	maxNameLength = 52
)

// Spec is what a component decides about its StatefulSet. A field that is zero leaves the matter
// to the YAML, and then to the default.
type Spec struct {
	// Strategy defaults to a rolling update of all replicas.
	Strategy Strategy
	// PodManagement defaults to OrderedReady.
	PodManagement appsv1.PodManagementPolicyType
	// HistoryLimit is how many revisions are kept beside those in use. It defaults to 10.
	HistoryLimit *int32
	// PerReplica gives each replica a ReadWriteOnce claim for each volume, beside the YAML's own
	// volumeClaimTemplates. Kubernetes names the claims <volume>-<StatefulSet>-<ordinal>.
	PerReplica []Volume
	// Shared gives all replicas one ReadWriteMany claim, named <volume>-<StatefulSet>. It
	// excludes claims per replica.
	Shared *Volume
	// Revision, from [History], is run in place of the YAML's pod template for as long as it is
	// set. This is an undo that the engine does not revert.
	Revision *Revision
}

// Declare puts the one StatefulSet that c renders under the care of this package, and returns c.
// It adds a headless Service unless c renders one. Mistakes are reported by Build.
//
// It acts as a [component.Component.Transform], so after all adapters, and takes the component's
// hooks for StatefulSets and PersistentVolumeClaims.
func Declare(c *component.Component, spec Spec) *component.Component {
	component.Hook(c, component.Hooks[*appsv1.StatefulSet]{BeforeCreate: checkOrphans, Recreate: prepareRecreation, Tend: tend})
	component.Hook(c, component.Hooks[*corev1.PersistentVolumeClaim]{Adjust: keepSharedClaim, Tend: tendSharedClaim})
	return c.Transform(spec.transform)
}

func (s Spec) transform(rendered []client.Object) ([]client.Object, error) {
	sets := only[*appsv1.StatefulSet](rendered)
	if len(sets) != 1 {
		return nil, fmt.Errorf("stateful.Declare needs the component to render one StatefulSet, and it renders %d", len(sets))
	}
	set := sets[0]
	if set.Labels[StorageIDLabel] != "" {
		return nil, fmt.Errorf("StatefulSet/%s has the label %s already; call stateful.Declare once, and leave the label to it", set.Name, StorageIDLabel)
	}
	if s.Strategy == (Strategy{}) {
		s.Strategy = strategyOf(set)
	}
	if s.Revision != nil && s.Revision.Template != nil {
		s.Revision.Template.DeepCopyInto(&set.Spec.Template)
	}
	set.Spec.PodManagementPolicy = cmp.Or(s.PodManagement, set.Spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	set.Spec.RevisionHistoryLimit = cmp.Or(s.HistoryLimit, set.Spec.RevisionHistoryLimit, new(defaultHistoryLimit))
	s.Strategy.setOn(set)

	added, storageErrs := s.addStorage(set)
	service, serviceErrs := governingService(set, only[*corev1.Service](rendered))
	if errs := slices.Concat(s.validate(set), storageErrs, serviceErrs); len(errs) > 0 {
		return nil, fmt.Errorf("StatefulSet/%s: %w", set.Name, errs.ToAggregate())
	}
	if !slices.Contains(rendered, client.Object(service)) {
		added = append(added, service)
	}
	metav1.SetMetaDataAnnotation(&set.Spec.Template.ObjectMeta, serviceAnnotation, service.Name)
	for _, obj := range []metav1.Object{set, service, &set.Spec.Template} {
		identify(obj, set)
	}
	return added, nil
}

func (s Spec) validate(set *appsv1.StatefulSet) field.ErrorList {
	errs := s.Strategy.Validate(field.NewPath("strategy"))
	if len(set.Name) > maxNameLength || len(validation.IsDNS1123Label(set.Name)) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), set.Name,
			fmt.Sprintf("must be a DNS label of at most %d characters, or Kubernetes makes no pods for it", maxNameLength)))
	}
	policies := []appsv1.PodManagementPolicyType{appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement}
	if !slices.Contains(policies, set.Spec.PodManagementPolicy) {
		errs = append(errs, field.NotSupported(field.NewPath("podManagement"), set.Spec.PodManagementPolicy, policies))
	}
	if limit := *set.Spec.RevisionHistoryLimit; limit < 0 {
		errs = append(errs, field.Invalid(field.NewPath("historyLimit"), limit, "must be 0 or more"))
	}
	if s.Revision != nil && s.Revision.Template == nil {
		errs = append(errs, field.Required(field.NewPath("revision", "template"), "take the revision from stateful.History"))
	}
	path := field.NewPath("spec", "selector")
	switch selector, err := selectorOf(set); {
	case set.Spec.Selector == nil:
		errs = append(errs, field.Required(path, "select some of the pod template's labels"))
	case err != nil:
		errs = append(errs, field.Invalid(path, field.OmitValueType{}, err.Error()))
	case s.Revision != nil && !selector.Matches(labels.Set(set.Spec.Template.Labels)):
		errs = append(errs, field.Invalid(field.NewPath("revision"), s.Revision.Name, "its pods would not match the selector; choose a later revision"))
	}
	return errs
}

func invalidName(path *field.Path, name string, faults []string) field.ErrorList {
	if len(faults) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, name, strings.Join(faults, "; "))}
}

func identify(obj metav1.Object, set *appsv1.StatefulSet) {
	obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{StorageIDLabel: set.Name}))
}

func only[T client.Object](objects []client.Object) []T {
	var found []T
	for _, obj := range objects {
		if typed, ok := obj.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

package addons

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons/addonplan"
)

const finalizer = "shardplane.io/cleanup"

// Setup adds the controller that keeps each add-on's revisions, finalizer and status. Operators that
// split a fleet all run it, and agree, because it goes by what all of them can see.
func (m *Manager) Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ControlPlaneAddOn{}).
		Watches(&v1alpha1.ControlPlaneAddOn{}, handler.EnqueueRequestsFromMapFunc(m.everyAddOn), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.HostedControlPlane{}, handler.EnqueueRequestsFromMapFunc(m.everyAddOn), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []ctrl.Request {
			name, found := strings.CutPrefix(o.GetName(), addonplan.OwnName(""))
			if !found {
				return nil
			}
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: name}}}
		})).
		Complete(m)
}

func (m *Manager) everyAddOn(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
	var list v1alpha1.ControlPlaneAddOnList
	if err := m.env.Client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "add-ons will count the plane at their next change")
	}
	for _, addOn := range list.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Name: addOn.Name}})
	}
	return requests
}

// Check lists what is wrong with an add-on whatever the plane, beyond its templates and its schema.
func Check(spec *v1alpha1.ControlPlaneAddOnSpec) field.ErrorList {
	errs := validation.ValidateLabelSelector(&spec.PlaneSelector, validation.LabelSelectorValidationOptions{}, field.NewPath("spec", "planeSelector"))
	return append(errs, addonplan.Check(spec.AddOnContent)...)
}

// checkName refuses the later of two add-ons such as a and a-b, of which the first may use the names of the second.
func checkName(addOn *v1alpha1.ControlPlaneAddOn, all []v1alpha1.ControlPlaneAddOn) field.ErrorList {
	for _, other := range all {
		overlaps := addonplan.Owns(addOn.Name, addonplan.Stem(other.Name)) || addonplan.Owns(other.Name, addonplan.Stem(addOn.Name))
		if overlaps && cmp.Or(other.CreationTimestamp.Compare(addOn.CreationTimestamp.Time), cmp.Compare(other.Name, addOn.Name)) < 0 {
			return field.ErrorList{field.Invalid(field.NewPath("metadata", "name"), addOn.Name,
				"its objects would share names with those of the add-on "+other.Name+"; neither name may begin with the other and a dash")}
		}
	}
	return nil
}

// Reconcile serves one add-on.
func (m *Manager) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var addOn v1alpha1.ControlPlaneAddOn
	err := m.env.Client.Get(ctx, req.NamespacedName, &addOn)
	if err == nil {
		err = m.serve(ctx, &addOn)
	}
	switch {
	case apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: time.Second}, nil
	case apierrors.IsNotFound(err) && addOn.UID == "":
		m.endRollout(req.Name)
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, err
}

func (m *Manager) serve(ctx context.Context, addOn *v1alpha1.ControlPlaneAddOn) error {
	deleting := addOn.DeletionTimestamp != nil
	// The cache would have to unpack every plane's ConfigMaps.
	stored, err := listInstallations(ctx, m.env.Live, addOn.Name)
	if err != nil {
		return err
	}
	if deleting && len(stored) == 0 {
		return client.IgnoreNotFound(m.editFinalizers(ctx, addOn, controllerutil.RemoveFinalizer))
	}
	var all v1alpha1.ControlPlaneAddOnList
	if err := m.env.Client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	survey := survey{installed: map[string]installation{}, deleting: deleting, invalid: append(Check(&addOn.Spec), checkName(addOn, all.Items)...)}
	var inUse []string
	for i := range stored {
		have, _ := parseInstallation(&stored[i]) // its plane's status has the error
		survey.installed[stored[i].Namespace], inUse = have, append(inUse, have.revision)
	}
	if !deleting && len(survey.invalid) == 0 {
		if err := m.editFinalizers(ctx, addOn, controllerutil.AddFinalizer); err != nil {
			return err
		}
		if survey.revision, err = m.keepRevisions(ctx, addOn, inUse); err != nil {
			return fmt.Errorf("keep its revisions in namespace %s: %w", m.env.Fleet.Namespace, err)
		}
		if survey.selected, err = m.selected(ctx, addOn); err != nil {
			return err
		}
	}
	status := survey.status(addOn)
	if equality.Semantic.DeepEqual(status, addOn.Status) {
		return nil
	}
	addOn.Status = status
	return m.env.Client.Status().Update(ctx, addOn)
}

func (m *Manager) editFinalizers(ctx context.Context, addOn *v1alpha1.ControlPlaneAddOn, edit func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(addOn.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !edit(addOn, finalizer) {
		return nil
	}
	return m.env.Client.Patch(ctx, addOn, patch)
}

// selected returns the namespaces of the add-on's planes. The cache has only this operator's.
func (m *Manager) selected(ctx context.Context, addOn *v1alpha1.ControlPlaneAddOn) (namespaces []string, _ error) {
	selector, err := metav1.LabelSelectorAsSelector(&addOn.Spec.PlaneSelector)
	if err != nil {
		return nil, err
	}
	var planes metav1.PartialObjectMetadataList
	planes.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind + "List"))
	err = m.env.Live.List(ctx, &planes, client.MatchingLabelsSelector{Selector: selector})
	for _, plane := range planes.Items {
		namespaces = append(namespaces, plane.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces), err
}

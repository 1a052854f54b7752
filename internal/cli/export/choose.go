package export

import (
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
)

const claimKind = "PersistentVolumeClaim"

// id leaves out the group, as references between objects mostly do.
type id struct{ kind, name string }

func idOf(o *object) id { return id{o.GetKind(), o.GetName()} }

// indexOf prefers, of two kinds with one name, the core group's or else ours.
func indexOf(objects []*object) map[id]*object {
	index := map[id]*object{}
	for _, o := range objects {
		if group := o.GroupVersionKind().Group; index[idOf(o)] == nil || group == "" || group == v1alpha1.GroupVersion.Group {
			index[idOf(o)] = o
		}
	}
	return index
}

// Derived reports whether Kubernetes makes the objects of a kind by itself, so that no export holds one.
func Derived(kind schema.GroupKind) bool {
	return slices.Contains([]string{
		"Pod", "Endpoints", "Event", "ReplicaSet.apps", "ControllerRevision.apps", "EndpointSlice.discovery.k8s.io", "Event.events.k8s.io", "PodMetrics.metrics.k8s.io",
	}, kind.String())
}

// choice is the objects to export, and the names of what is missing from them.
type choice struct {
	objects                             []*object
	generated, claims, absent, withheld []string
}

// choose takes the plane, what is labelled for it, the namespace's claims, and all that those refer to.
func choose(source Source, all map[id]*object, hcp *object, rec *record.Record) (c choice) {
	generated, seen := generatedClaims(source.Objects, rec), map[*object]bool{}
	var take func(*object)
	take = func(o *object) {
		if seen[o] {
			return
		}
		switch seen[o] = true; {
		case o.GetKind() == claimKind && generated(o):
			c.generated = append(c.generated, o.GetName())
			return
		case o.GetKind() == "Secret" && !source.Secrets, o != hcp && madeThere(o):
			return
		case o.GetKind() == claimKind:
			c.claims = append(c.claims, o.GetName())
		}
		c.objects = append(c.objects, o)
		for _, ref := range referencesOf(o.Object["spec"], "") {
			if target := all[ref]; target != nil {
				take(target)
			} else if (ref.kind != "Secret" || source.Secrets) && ref.name != rootCA {
				c.absent = append(c.absent, ref.kind+"/"+ref.name)
			}
		}
		if owner := controllerOf(o, source.Objects); owner != nil && isOurs(o) {
			take(owner)
		}
	}
	take(hcp)
	for _, o := range source.Objects {
		plane, labelled := o.GetLabels()[kubestore.PlaneLabel]
		if labelled && plane == source.Plane || !labelled && (isOurs(o) || o.GetKind() == claimKind) {
			take(o)
		}
	}
	return c
}

// controllerOf returns nil if none of the objects controls o.
func controllerOf(o *object, objects []*object) *object {
	if owner := metav1.GetControllerOf(o); owner != nil {
		if i := slices.IndexFunc(objects, func(other *object) bool { return other.GetUID() == owner.UID }); i >= 0 {
			return objects[i]
		}
	}
	return nil
}

// transient are the components that exist only while a backup or a restore runs.
var transient = []string{"shardplane-backup", "shardplane-restore"}

// isTransient goes by name too, for the restore's report, which is no component's.
func isTransient(o *object) bool {
	return slices.Contains(transient, o.GetLabels()[component.Label]) || isOurs(o) && slices.Contains(transient, o.GetName())
}

// isOurs reports whether the operator made o, or an add-on's did with package component.
func isOurs(o *object) bool {
	return o.GetLabels()[kubestore.ManagedByLabel] == kubestore.ManagedBy || o.GetLabels()[component.Label] != ""
}

// rootCA is in every namespace, and names that cluster's authority.
const rootCA = "kube-root-ca.crt"

// madeThere reports whether the other cluster will make o for itself, or is better off without it.
func madeThere(o *object) bool {
	byWorkload := func(owner metav1.OwnerReference) bool { return owner.Kind == "Pod" || owner.Kind == "CronJob" }
	// A ControlPlaneAddOn makes its objects anew, but not the data in its claims.
	if o.GetLabels()[v1alpha1.AddOnLabel] != "" && o.GetKind() != claimKind {
		return true
	}
	return Derived(o.GroupVersionKind().GroupKind()) || o.GetDeletionTimestamp() != nil || isTransient(o) ||
		slices.ContainsFunc(o.GetOwnerReferences(), byWorkload) ||
		idOf(o) == id{"Secret", kubestore.PullSecretName} || idOf(o) == id{"ConfigMap", rootCA} || idOf(o) == id{"ConfigMap", kubestore.RecordCopyName} || o.Object["type"] == "kubernetes.io/service-account-token"
}

var ordinalSuffix = regexp.MustCompile(`^(.+)-(0|[1-9][0-9]*)$`)

// generatedClaims goes by name, because such a claim has no owner. Any ordinal counts, since claims
// outlive a scale-down; so does the storage ID, since they outlive their template and their StatefulSet too.
func generatedClaims(objects []*object, rec *record.Record) func(*object) bool {
	stems := map[string]bool{}
	for _, s := range rec.Generations() {
		stems["data-"+s.Built().Names().Workload] = true
	}
	for _, set := range objects {
		if set.GetKind() != "StatefulSet" {
			continue
		}
		for _, template := range children(set.Object, "spec", "volumeClaimTemplates") {
			name, _, _ := unstructured.NestedString(template, "metadata", "name")
			stems[name+"-"+set.GetName()] = true
		}
	}
	return func(claim *object) bool {
		parts, set := ordinalSuffix.FindStringSubmatch(claim.GetName()), claim.GetLabels()[stateful.StorageIDLabel]
		return parts != nil && (stems[parts[1]] || set != "" && strings.HasSuffix(parts[1], "-"+set))
	}
}

// referringFields gives, for each field whose name refers to an object, that object's kind.
var referringFields = map[string]string{
	"configMap": "ConfigMap", "configMapRef": "ConfigMap", "configMapKeyRef": "ConfigMap",
	"secret": "Secret", "secretRef": "Secret", "secretKeyRef": "Secret", "nodePublishSecretRef": "Secret",
	"imagePullSecrets": "Secret", "pullSecret": "Secret", "clientSecret": "Secret", "serviceAccountKey": "Secret", "formerConfiguration": "Secret",
}

// referencesOf finds the Secrets and ConfigMaps that the value of a field names, at any depth. So it
// covers pod templates, the plane's spec and its patches alike.
func referencesOf(value any, field string) (refs []id) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			refs = append(refs, referencesOf(item, field)...)
		}
	case map[string]any:
		if name, _ := value["name"].(string); name != "" && referringFields[field] != "" {
			refs = append(refs, id{referringFields[field], name})
		}
		for _, key := range []string{"secretName", "identitySecretName"} {
			if name, _ := value[key].(string); name != "" {
				refs = append(refs, id{"Secret", name})
			}
		}
		for key, child := range value {
			refs = append(refs, referencesOf(child, key)...)
		}
	}
	return refs
}

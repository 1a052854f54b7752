// Package export turns the objects in a plane's namespace into ones that another cluster accepts. It is pure.
//
// A plain export always holds the plane's record. That says that keys were issued and that the shards have
// formed, so where keys or volumes are missing the plane stops and says so, and never starts anew.
// One with a Restore holds none of that: it is a new plane, whose data and keys come from a backup.
package export

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

type object = unstructured.Unstructured

// Source is what an export is made from.
type Source struct {
	// Plane is the HostedControlPlane's name.
	Plane string
	// Namespace is the namespace itself, and Objects are those in it. They are left as they are.
	Namespace *unstructured.Unstructured
	Objects   []*unstructured.Unstructured
	// Secrets lets Secrets into the export.
	Secrets bool
	// Restore, if set, makes it the export of a new plane. Namespace may then be nil.
	Restore *Restore
	// Local says that the Objects are a directory's, where every Secret is the user's and is meant for this plane.
	Local bool
}

// Export is a plane's objects in the order to apply them, and what whoever does so must know.
type Export struct {
	Objects []client.Object
	Notes   []string
}

// Of makes the export.
func Of(source Source) (*Export, error) {
	if source.Restore != nil {
		return relocation(source)
	}
	status := runbook.InCluster(source.Namespace.GetName(), source.Plane).Command("status")
	all := indexOf(source.Objects)
	hcp, stored := all[id{v1alpha1.Kind, source.Plane}], all[id{"ConfigMap", record.ConfigMapName}]
	if hcp == nil || stored == nil {
		return nil, fmt.Errorf("plane %s has no ConfigMap %s, and without that a copy would start empty; %s says why", source.Plane, record.ConfigMapName, status)
	}
	text, _, _ := unstructured.NestedString(stored.Object, "data", record.ConfigMapKey)
	rec, err := record.Decode([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %w", record.ConfigMapName, err)
	}
	if rec.Owner.UID != string(hcp.GetUID()) {
		return nil, fmt.Errorf("the data in this namespace is not that of plane %s; %s says whose it is", source.Plane, status)
	}

	chosen := choose(source, all, hcp, rec)
	result := &Export{Objects: []client.Object{cleanNamespace(source.Namespace)}, Notes: chosen.notes(source, rec)}
	slices.SortFunc(chosen.objects, inOrder)
	for _, o := range chosen.objects {
		cleaned := clean(o)
		switch o {
		case stored:
			// The text is edited, not encoded anew, to keep what a later release has added.
			text = strings.ReplaceAll(text, rec.Owner.UID, "")
			if rec.Home != "" {
				text = strings.ReplaceAll(text, rec.Home, "exported") // wherever it goes, it counts as restored
			}
			err = unstructured.SetNestedField(cleaned.Object, text, "data", record.ConfigMapKey)
		case hcp:
			err = unstructured.SetNestedField(cleaned.Object, true, "spec", "adoptRetainedData")
		}
		if err != nil {
			return nil, err
		}
		result.Objects = append(result.Objects, cleaned)
	}
	return result, nil
}

// stage puts the record first and the plane last, so that no operator sees the plane without all that it has.
func stage(o *object) int {
	switch kind := o.GetKind(); {
	case kind == "ConfigMap" && o.GetName() == record.ConfigMapName:
		return 0
	case slices.Contains([]string{"Secret", "ConfigMap", "ServiceAccount", "Role", claimKind}, kind):
		return 1
	case slices.Contains([]string{"StatefulSet", "Deployment", "DaemonSet", "Job", "CronJob"}, kind):
		return 3
	case kind == v1alpha1.Kind:
		return 5
	case !isOurs(o) && o.GroupVersionKind().Group != corev1.GroupName:
		return 4 // an add-on's own resource
	}
	return 2
}

// listed returns one note, or none for no names.
func listed(names []string, format string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf(format, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))}
}

func (c choice) notes(source Source, rec *record.Record) []string {
	notes := []string{fmt.Sprintf("the export holds %d objects, and sets spec.adoptRetainedData so that the plane takes up its record", len(c.objects)+1)}
	add := func(names []string, format string) { notes = append(notes, listed(names, format)...) }
	if source.Secrets {
		notes = append(notes, "it holds the plane's private keys; whoever reads it can read and change all that the plane stores")
	} else {
		notes = append(notes, "it lacks every Secret, and the plane does not start without its keys; pass --secrets, or copy them another way")
	}
	var onDisk, inMemory, unmanaged []string
	for _, s := range rec.Shards {
		switch built := s.Built(); {
		case !built.Managed():
			unmanaged = append(unmanaged, s.Name)
		case built.InMemory():
			inMemory = append(inMemory, s.Name)
		default:
			onDisk = append(onDisk, s.Name)
		}
	}
	add(onDisk, "it holds no etcd data, and these shards do not start until their volumes are there: %s")
	add(c.generated, "it lacks the claims that StatefulSets generated; bring their volumes under the same names first: %s")
	add(c.claims, "these claims come without their contents: %s")
	add(inMemory, "these shards are kept in memory, so they start empty: %s")
	add(unmanaged, "the copy uses the same unmanaged etcd, so stop this plane before it starts: %s")
	add(c.absent, "these are referred to but do not exist: %s")
	return notes
}

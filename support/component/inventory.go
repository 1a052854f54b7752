package component

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	inventoryVersion = "1"
	versionKey       = "version"
	objectsKey       = "objects"
)

// entry records an object that may exist. It is written before the object is created, and stays
// until the object is known to be gone, so a crash at any point leaves no orphan.
type entry struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Namespace is set only by a ClusterEngine.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Component string `json:"component"`
	Stateful  bool   `json:"stateful,omitempty"`
	// Recreatable says that pods and revisions of the object may outlast it.
	Recreatable bool `json:"recreatable,omitempty"`
	// Kept says that the object has left the plan, and that pruning has spared it.
	Kept bool `json:"kept,omitempty"`
}

func (e entry) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(e.APIVersion, e.Kind)
}

type entries map[objectID]entry

// sortedIDs puts the objects in a stable order.
func (all entries) sortedIDs() []objectID {
	return slices.SortedFunc(maps.Keys(all), func(a, b objectID) int {
		return cmp.Or(cmp.Compare(a.kind.String(), b.kind.String()), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
}

// inventory is the owner's ConfigMap of entries, as this pass last saw it.
type inventory struct {
	stored  client.Object // nil if there is none
	entries entries
	fresh   bool    // not from the cache
	planned entries // what this pass may create
}

func inventoryName(owner, kind string) string {
	suffix := "-" + strings.ToLower(kind) + "-inventory"
	if len(owner+suffix) > validation.DNS1123SubdomainMaxLength {
		owner = fmt.Sprintf("%x", sha256.Sum256([]byte(owner)))
	}
	return owner + suffix
}

// openInventory reads the inventory, and makes sure that it lists objects.
func (p *pass) openInventory(ctx context.Context, objects []plannedObject) error {
	p.inventory.planned = make(entries, len(objects))
	for _, o := range objects {
		apiVersion, kind := gvkOf(o.object).ToAPIVersionAndKind()
		e := entry{
			APIVersion: apiVersion, Kind: kind, Name: o.object.GetName(), Component: o.component,
			Stateful: o.stateful, Recreatable: o.hooks.Recreate != nil,
		}
		if !p.hasOwner() {
			e.Namespace = o.object.GetNamespace()
		}
		p.inventory.planned[idOf(o.object)] = e
	}
	if err := p.loadInventory(ctx, false); err != nil {
		return err
	}
	return p.editInventory(ctx, func(entries) {})
}

// confirmInventory must precede a creation, as the cache may list an entry that was just removed.
func (p *pass) confirmInventory(ctx context.Context) error {
	if p.inventory.fresh {
		return nil
	}
	if err := p.loadInventory(ctx, true); err != nil {
		return err
	}
	return p.editInventory(ctx, func(entries) {})
}

func (p *pass) loadInventory(ctx context.Context, fresh bool) error {
	var from client.Reader = p.client
	if fresh {
		from = p.live
	}
	id := p.inventoryID
	stored, err := p.read(ctx, from, id.kind.WithVersion("v1"), id)
	if err != nil {
		return fmt.Errorf("read the inventory %s: %w", id, err)
	}
	var list []entry
	if configMap, exists := stored.(*corev1.ConfigMap); exists {
		if !p.isOurs(stored) {
			return &OwnershipError{Kind: id.kind.Kind, Name: id.name, Controller: metav1.GetControllerOf(stored)}
		}
		if list, err = parseInventory(configMap); err != nil {
			return fmt.Errorf("read the inventory %s: %w", id, err)
		}
	}
	p.inventory.stored, p.inventory.fresh, p.inventory.entries = stored, fresh, make(entries, len(list))
	for _, e := range list {
		p.inventory.entries[objectID{kind: e.gvk().GroupKind(), namespace: cmp.Or(p.namespace, e.Namespace), name: e.Name}] = e
	}
	return nil
}

func parseInventory(stored *corev1.ConfigMap) ([]entry, error) {
	if version := stored.Data[versionKey]; version != inventoryVersion {
		return nil, fmt.Errorf("it has version %q and this release knows only %q; run the release that wrote it", version, inventoryVersion)
	}
	var list []entry
	if err := json.Unmarshal([]byte(stored.Data[objectsKey]), &list); err != nil {
		return nil, fmt.Errorf("it is damaged (%w); delete it to start a new one", err)
	}
	return list, nil
}

// editInventory stores the entries as edit leaves them, with the planned ones, if that is a change.
func (p *pass) editInventory(ctx context.Context, edit func(entries)) error {
	edited := maps.Clone(p.inventory.entries)
	edit(edited)
	maps.Copy(edited, p.inventory.planned)
	configMap, err := p.inventoryObject(edited)
	if err != nil {
		return err
	}
	request, err := p.request(configMap)
	if err != nil || isCurrent(request, p.inventory.stored, p.manager) {
		return err
	}
	if !p.inventory.fresh {
		if err := p.loadInventory(ctx, true); err != nil {
			return err
		}
		return p.editInventory(ctx, edit)
	}

	if p.inventory.stored != nil {
		request.SetResourceVersion(p.inventory.stored.GetResourceVersion())
	}
	stored, err := p.write(ctx, request, p.inventory.stored)
	if err != nil {
		return fmt.Errorf("write the inventory %s: %w", p.inventoryID, err)
	}
	p.inventory.stored, p.inventory.entries = stored, edited
	return nil
}

func (p *pass) inventoryObject(all entries) (*corev1.ConfigMap, error) {
	lines := make([]string, 0, len(all))
	for _, id := range all.sortedIDs() {
		line, err := json.Marshal(all[id])
		if err != nil {
			return nil, err
		}
		lines = append(lines, string(line))
	}
	return &corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: configMapKind.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.inventoryID.namespace,
			Name:      p.inventoryID.name,
			Labels:    labels.Merge(p.labels, labels.Set{Label: "inventory"}),
		},
		Data: map[string]string{versionKey: inventoryVersion, objectsKey: "[\n" + strings.Join(lines, ",\n") + "\n]\n"},
	}, nil
}

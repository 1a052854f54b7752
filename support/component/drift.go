package component

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// isCurrent reports whether applying request would change nothing, without asking the server.
//
// The hash shows that this very request was the last one applied. Whoever has since changed or
// removed one of its fields has also taken that field out of our managedFields entry. That is a
// better witness than the values, which defaulting and admission webhooks rewrite.
func isCurrent(request *unstructured.Unstructured, live client.Object, manager string) bool {
	if live == nil || live.GetAnnotations()[appliedHashAnnotation] != request.GetAnnotations()[appliedHashAnnotation] {
		return false
	}
	values, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
	if err != nil {
		return false
	}
	// The fields that identify an object have no manager.
	sent := maps.Clone(request.Object)
	metadata, _ := sent["metadata"].(map[string]any)
	sent["metadata"] = without(maps.Clone(metadata), "name", "namespace")
	return appliedFields(live, manager).holdsFields(without(sent, "apiVersion", "kind"), values)
}

func without(fields map[string]any, names ...string) map[string]any {
	for _, name := range names {
		delete(fields, name)
	}
	return fields
}

// fieldSet is a node of a managedFields entry. Its keys are "f:name" for a field, "k:{…}" for a
// list item by its key, and "v:…" for an item of a set. A node without keys is held as a whole.
type fieldSet map[string]fieldSet

func appliedFields(live client.Object, manager string) fieldSet {
	for _, entry := range live.GetManagedFields() {
		if isApplyOf(manager, entry) {
			return fieldsOf(entry)
		}
	}
	return nil
}

func isApplyOf(manager string, entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func fieldsOf(entry metav1.ManagedFieldsEntry) fieldSet {
	var set fieldSet
	if raw, err := json.Marshal(entry.FieldsV1); err != nil || json.Unmarshal(raw, &set) != nil {
		return nil
	}
	return set
}

// holds reports whether the set still covers all of sent.
func (s fieldSet) holds(sent, live any) bool {
	switch sent := sent.(type) {
	case map[string]any:
		if len(s) == 0 {
			// Either an atomic map, or an entry that has lost all its fields. Only values can tell.
			return contains(live, sent)
		}
		liveFields, _ := live.(map[string]any)
		return s.holdsFields(sent, liveFields)
	case []any:
		liveItems, _ := live.([]any)
		return len(s) == 0 || !slices.ContainsFunc(sent, func(item any) bool { return !s.holdsItem(item, sent, liveItems) })
	}
	return true
}

func (s fieldSet) holdsFields(sent, live map[string]any) bool {
	for name, value := range sent {
		child, held := s["f:"+name]
		// An empty list that merges by key has nothing to hold.
		if !held && isEmptyList(value) && isEmptyList(live[name]) {
			continue
		}
		if !held || !child.holds(value, live[name]) {
			return false
		}
	}
	return true
}

func (s fieldSet) holdsItem(item any, sent, live []any) bool {
	for element, child := range s {
		form, text, _ := strings.Cut(element, ":")
		var key any
		if json.Unmarshal([]byte(text), &key) != nil {
			continue
		}
		if form == "v" && reflect.DeepEqual(key, item) {
			return true
		}
		if form == "k" && identifies(key, item, sent) {
			i := slices.IndexFunc(live, func(liveItem any) bool { return agrees(liveItem, key) })
			if i >= 0 && child.holds(item, live[i]) {
				return true
			}
		}
	}
	return false
}

// identifies reports whether key is that of item. An item may leave a part of its key, such as a
// port's protocol, to the default; it then has whichever key no other item of its list spells out.
func identifies(key, item any, list []any) bool {
	spellsOut := func(item any) bool { return contains(item, key) }
	return agrees(item, key) && (spellsOut(item) || !slices.ContainsFunc(list, spellsOut))
}

// agrees reports whether a list item has the key's value in each key field that it sets.
func agrees(item, key any) bool {
	itemFields, _ := item.(map[string]any)
	keyFields, _ := key.(map[string]any)
	for name, want := range keyFields {
		if got, set := itemFields[name]; set && !reflect.DeepEqual(got, want) {
			return false
		}
	}
	return true
}

// contains reports whether live has all of sent, and perhaps defaults beside it.
func contains(live, sent any) bool {
	switch sent := sent.(type) {
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		for name, value := range sent {
			if !contains(liveFields[name], value) {
				return false
			}
		}
		return true
	case []any:
		liveItems, _ := live.([]any)
		return slices.EqualFunc(liveItems, sent, contains)
	}
	return sent == "" || live == sent // the server fills an empty string with its default
}

func isEmptyList(value any) bool {
	list, isList := value.([]any)
	return value == nil || isList && len(list) == 0
}

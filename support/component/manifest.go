package component

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var marshalerType = reflect.TypeFor[json.Marshaler]()

// manifestOf returns what the author of obj said, without what Go's zero values add to it.
// To send those would claim fields that belong to others, such as the spec of a held Lease.
func manifestOf(obj client.Object) (*unstructured.Unstructured, error) {
	if gvkOf(obj).Kind == "" {
		return nil, fmt.Errorf("%T %q has no apiVersion and kind", obj, obj.GetName())
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	dropUnset(reflect.ValueOf(obj), fields)
	delete(fields, "status")
	unstructured.RemoveNestedField(fields, "metadata", "creationTimestamp")
	return &unstructured.Unstructured{Object: fields}, nil
}

// dropUnset walks a Go value beside its JSON form.
func dropUnset(value reflect.Value, encoded any) {
	value = reflect.Indirect(value)
	if !value.IsValid() || reflect.PointerTo(value.Type()).Implements(marshalerType) {
		return
	}
	switch encoded := encoded.(type) {
	case []any:
		for i, item := range encoded {
			if value.Kind() == reflect.Slice {
				dropUnset(value.Index(i), item)
			}
		}
	case map[string]any:
		if value.Kind() == reflect.Struct {
			dropUnsetFields(value, encoded)
		} else if value.Kind() == reflect.Map {
			dropUnsetEntries(value, encoded)
		}
	}
}

// dropUnsetFields removes nulls, and optional structs that are zero. An empty value that means
// something is a pointer (emptyDir) or a required field (podSelector), and stays.
func dropUnsetFields(value reflect.Value, encoded map[string]any) {
	for field, fieldValue := range value.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			dropUnset(fieldValue, encoded)
		case encoded[name] == nil, strings.Contains(options, "omitempty") && fieldValue.IsZero():
			delete(encoded, name)
		default:
			dropUnset(fieldValue, encoded[name])
		}
	}
}

func dropUnsetEntries(value reflect.Value, encoded map[string]any) {
	for key, entry := range value.Seq2() {
		if name := key.String(); encoded[name] == nil {
			delete(encoded, name)
		} else {
			dropUnset(entry, encoded[name])
		}
	}
}

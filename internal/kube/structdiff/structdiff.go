// Package structdiff compares Kubernetes types one level deep.
package structdiff

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
)

// Fields gives the JSON names of the fields in which two structs differ, those of inlined structs among them.
func Fields[T any](a, b T) []string { return fields(reflect.ValueOf(a), reflect.ValueOf(b)) }

// Set gives the JSON names of the fields that a struct sets.
func Set[T any](value T) []string { return Fields(value, *new(T)) }

func fields(a, b reflect.Value) (names []string) {
	for field, value := range a.Fields() {
		other := b.FieldByIndex(field.Index)
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" {
			names = append(names, fields(value, other)...)
		} else if !equality.Semantic.DeepEqual(value.Interface(), other.Interface()) {
			names = append(names, name)
		}
	}
	return names
}

// Keys gives the keys that only one map has, or whose values differ, sorted.
func Keys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		x, inA := a[key]
		y, inB := b[key]
		return inA == inB && equality.Semantic.DeepEqual(x, y)
	})
}

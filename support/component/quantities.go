package component

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// CheckQuantities refuses JSON, as decoded into maps and lists, that would take minutes to become a value of into's type.
func CheckQuantities(value, into any) error { return screenQuantities(value, reflect.TypeOf(into), "") }

// plainQuantity has a short exponent: to parse 1e-999999999 would stall the operator for all planes.
var plainQuantity = regexp.MustCompile(`^[-+]?[0-9.]{1,24}([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$`)

// screenQuantities walks JSON beside the type that it is about to become.
func screenQuantities(value any, t reflect.Type, place string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var errs []error
	switch value := value.(type) {
	case string:
		if t == reflect.TypeFor[resource.Quantity]() && !plainQuantity.MatchString(value) {
			return fmt.Errorf("%s: %.40q is not a quantity, or has an exponent of over two digits; write one such as 500m or 64Mi", strings.TrimPrefix(place, "."), value)
		}
	case []any:
		for i := 0; i < len(value) && t.Kind() == reflect.Slice; i++ {
			errs = append(errs, screenQuantities(value[i], t.Elem(), fmt.Sprintf("%s[%d]", place, i)))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if child := typeAt(t, key); child != nil {
				errs = append(errs, screenQuantities(value[key], child, place+"."+key))
			}
		}
	}
	return cmp.Or(errs...)
}

func typeAt(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name == key {
				return f.Type
			} else if name == "" && f.Anonymous {
				if inlined := typeAt(f.Type, key); inlined != nil {
					return inlined
				}
			}
		}
	}
	return nil
}

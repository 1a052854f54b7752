package podsettings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	strictjson "sigs.k8s.io/json"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const maxPatchBytes = 16 << 10

func applyPatch(template *corev1.PodTemplateSpec, patch v1alpha1.PodPatch) error {
	written, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	if len(written) > maxPatchBytes {
		return fmt.Errorf("has %d bytes as JSON, and the limit is %d; split it, or move long text into a ConfigMap", len(written), maxPatchBytes)
	}
	document, err := json.Marshal(template)
	if err == nil && patch.StrategicMerge != nil {
		document, err = merge(document, patch.StrategicMerge.Raw)
	}
	for i, operation := range patch.JSON {
		if err != nil {
			break
		}
		if document, err = operate(document, operation); err != nil {
			err = fmt.Errorf("json[%d]: %w", i, err)
		}
	}
	if err != nil {
		return err
	}
	return decode(document, template)
}

func merge(document, patch []byte) (merged []byte, err error) {
	// The library panics on some malformed patches, such as one with a mapping for a container's name.
	defer func() {
		if r := recover(); r != nil {
			err = errors.New("a list has an item of the wrong type")
		}
		if err != nil {
			err = fmt.Errorf("it cannot be merged: %w; write it as part of a pod template, in which each container, volume and variable has a name", err)
		}
	}()
	return strategicpatch.StrategicMergePatch(document, patch, corev1.PodTemplateSpec{})
}

func operate(document []byte, operation v1alpha1.JSONPatchOperation) ([]byte, error) {
	if (operation.Value == nil) != (operation.Op == "remove") {
		return nil, errors.New("add and replace need a value, and remove takes none")
	}
	written, err := json.Marshal([]v1alpha1.JSONPatchOperation{operation})
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(written)
	if err == nil {
		document, err = patch.ApplyWithOptions(document, &jsonpatch.ApplyOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("the pod template has no place %s to %s; `shardplane render -f FILE` shows what it has, and strategicMerge makes missing parents", operation.Path, operation.Op)
	}
	return document, nil
}

func decode(document []byte, template *corev1.PodTemplateSpec) error {
	var tree any
	if err := json.Unmarshal(document, &tree); err != nil {
		return err
	}
	if err := screenQuantities(tree, reflect.TypeOf(template), ""); err != nil {
		return err
	}
	*template = corev1.PodTemplateSpec{}
	unknown, err := strictjson.UnmarshalStrict(document, template, strictjson.DisallowUnknownFields)
	if err := cmp.Or(append([]error{err}, unknown...)...); err != nil {
		return fmt.Errorf("the result is not a pod template: %s; `kubectl explain podtemplate.template` lists the fields and their types",
			strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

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

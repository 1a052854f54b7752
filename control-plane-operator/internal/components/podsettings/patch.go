package podsettings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	strictjson "sigs.k8s.io/json"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/component"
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
	if err := component.CheckQuantities(tree, template); err != nil {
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

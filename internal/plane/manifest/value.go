package manifest

import (
	"math"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// object is a JSON object in the form that Kubernetes' validators take.
type object = map[string]any

// maxQuoted is how many characters of a key or a value a message repeats.
const maxQuoted = 80

// kubectl reads YAML 1.1, where these are booleans. A file must mean the same to us.
var (
	legacyTrue  = []string{"y", "Y", "yes", "Yes", "YES", "on", "On", "ON"}
	legacyFalse = []string{"n", "N", "no", "No", "NO", "off", "Off", "OFF"}
)

// jsonValue expands a node into what kubectl would send for it.
func jsonValue(n *yaml.Node, path *field.Path, found *report) any {
	switch n = resolve(n); n.Kind {
	case yaml.MappingNode:
		return jsonObject(n, path, found)
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = jsonValue(item, path.Index(i), found)
		}
		return list
	}
	return jsonScalar(n)
}

func jsonObject(n *yaml.Node, path *field.Path, found *report) object {
	result := object{}
	for _, e := range entries(n) {
		at := path.Child(shorten(e.key.Value, maxQuoted))
		if meaning, isBool := jsonScalar(e.key).(bool); isBool && !slices.Contains([]string{"true", "false"}, e.key.Value) {
			found.add(line(e.key), "YAML reads the key %s as %t; quote it", e.key.Value, meaning)
		}
		result[e.key.Value] = jsonValue(e.value, at, found)
	}
	return result
}

type entry struct{ key, value *yaml.Node }

// entries lists a mapping with its merge keys (<<) applied. A later entry overrides an earlier one.
func entries(n *yaml.Node) []entry {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	var merged, own []entry
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		switch {
		case key.Tag != "!!merge" || value.Kind == yaml.ScalarNode:
			own = append(own, entry{key, value})
		case value.Kind == yaml.MappingNode:
			merged = append(merged, entries(value)...)
		default:
			for _, source := range slices.Backward(value.Content) {
				merged = append(merged, entries(resolve(source))...)
			}
		}
	}
	return append(merged, own...)
}

func jsonScalar(n *yaml.Node) any {
	switch {
	case n.Style == 0 && slices.Contains(legacyTrue, n.Value):
		return true
	case n.Style == 0 && slices.Contains(legacyFalse, n.Value):
		return false
	case n.ShortTag() == "!!str" || n.ShortTag() == "!!timestamp":
		return n.Value
	}
	var value any
	if err := n.Decode(&value); err != nil {
		return n.Value // a tag that does not fit, such as !!int x; the schema judges the text
	}
	switch value := value.(type) {
	case int:
		return int64(value)
	case uint64:
		return float64(value)
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1<<63 {
			return int64(value)
		}
	}
	return value
}

package component

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WriteYAML writes objects as YAML documents that hold what the engine would send: no status and
// no empty timestamps. The same objects always give the same bytes. Each must have its TypeMeta set.
func WriteYAML(w io.Writer, objects []client.Object) error {
	if len(objects) == 0 {
		return nil
	}
	var buf bytes.Buffer
	encoder := yaml.NewEncoder(&buf)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, obj := range objects {
		manifest, err := manifestOf(obj)
		if err != nil {
			return err
		}
		if err := encoder.Encode(yamlNode(manifest.Object)); err != nil {
			return fmt.Errorf("encode %s: %w", idOf(obj), err)
		}
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	_, err := buf.WriteTo(w)
	return err
}

// misread finds strings that the encoder would leave unquoted although kubectl, which reads
// YAML 1.1, takes them for something else, and those that do not survive in a block scalar.
func misread(text string) bool {
	return len(text) <= len("yes") && slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "<<", "="}, strings.ToLower(text)) ||
		strings.TrimLeft(text, " \t\n\f\r") != text || strings.Contains(text, "\u2028") || strings.Contains(text, "\u2029")
}

// yamlNode converts a JSON value, with the keys of its maps sorted.
func yamlNode(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch v := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(v)) {
			node.Content = append(node.Content, yamlNode(key), yamlNode(v[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range v {
			node.Content = append(node.Content, yamlNode(item))
		}
	case string:
		node.SetString(v)
		if misread(v) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(v)
	}
	return node
}

package component

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"
)

// position is a place in a template's output, counted as the YAML parser counts.
type position struct{ line, column int }

// decoded holds the latest results of parseOutput. Most templates give the same text for every owner.
var decoded = lru.New(256)

// maxCached keeps the rare large output from filling that with megabytes.
const maxCached = 64 << 10

// decoder has the builder's settings of the same names.
type decoder struct {
	scheme           *runtime.Scheme
	anyKind, bounded bool
}

type decodedKey struct {
	decoder
	output [sha256.Size]byte
}

// decode turns the output of one template into objects, which are the caller's to change.
func (d decoder) decode(output string) (_ []client.Object, err error) {
	if len(output) > maxCached {
		return d.parseOutput(output)
	}
	key := decodedKey{d, sha256.Sum256([]byte(output))}
	cached, known := decoded.Get(key)
	objects, _ := cached.([]client.Object)
	if !known {
		if objects, err = d.parseOutput(output); err != nil {
			return nil, err
		}
		decoded.Add(key, objects)
	}
	copies := make([]client.Object, len(objects))
	for i, obj := range objects {
		copies[i] = obj.DeepCopyObject().(client.Object)
	}
	return copies, nil
}

func (d decoder) parseOutput(output string) ([]client.Object, error) {
	text, insertions := cutMarks(output)
	var documents, nodes []*yaml.Node
	for parser := yaml.NewDecoder(bytes.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := parser.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("its output is not YAML (is each {{ }} a whole value, without quotes?): %w", err)
		}
		documents, nodes = append(documents, document), flatten(nodes, document)
	}
	if d.bounded {
		if err := new(expansion).add(&yaml.Node{Content: documents}, 0); err != nil {
			return nil, err
		}
	}
	for _, at := range insertions {
		if !standsAlone(nodes, at) {
			line := bytes.Split(text, []byte("\n"))[at.line-1]
			return nil, fmt.Errorf("line %d of its output inserts text into the middle of a value, after %q; build the whole value with printf",
				at.line, strings.TrimSpace(string([]rune(string(line))[:at.column-1])))
		}
	}
	keepAsText(nodes)

	var objects []client.Object
	for i, document := range documents {
		obj, err := d.decodeDocument(document)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
		if obj != nil {
			objects = append(objects, obj)
		}
	}
	return objects, nil
}

// cutMarks removes the insertion marks and returns where they stood.
func cutMarks(output string) (text []byte, marks []position) {
	at := position{line: 1, column: 1}
	for _, r := range output {
		switch r {
		case insertionMark:
			marks = append(marks, at)
		case '\n':
			at = position{line: at.line + 1, column: 1}
		default:
			at.column++
		}
	}
	return []byte(strings.ReplaceAll(output, string(insertionMark), "")), marks
}

// flatten appends the descendants of parent in the order in which they were written.
func flatten(nodes []*yaml.Node, parent *yaml.Node) []*yaml.Node {
	for _, child := range parent.Content {
		nodes = flatten(append(nodes, child), child)
	}
	return nodes
}

// standsAlone reports whether quotes at this position protect their content: they open a node, or
// lie in a block scalar, which one line cannot leave. In --name="a: b" they protect nothing.
func standsAlone(nodes []*yaml.Node, at position) bool {
	i, opensNode := slices.BinarySearchFunc(nodes, at, func(n *yaml.Node, at position) int {
		return cmp.Or(cmp.Compare(n.Line, at.line), cmp.Compare(n.Column, at.column))
	})
	return opensNode || i > 0 && nodes[i-1].Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
}

// keepAsText stops YAML from giving keys and dates a type that JSON lacks.
func keepAsText(nodes []*yaml.Node) {
	for _, n := range nodes {
		if n.Tag == "!!timestamp" {
			n.Tag = "!!str"
		}
		for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			if key := n.Content[i]; key.Tag == "!!int" || key.Tag == "!!bool" {
				key.Tag = "!!str"
			}
		}
	}
}

// decodeDocument returns nil for an empty document.
func (d decoder) decodeDocument(document *yaml.Node) (client.Object, error) {
	var loose unstructured.Unstructured
	if err := document.Decode(&loose.Object); err != nil || loose.Object == nil {
		return nil, err
	}
	gvk := loose.GroupVersionKind()
	if gvk.Kind == "" || gvk.Version == "" {
		return nil, errors.New("apiVersion and kind are required")
	}
	obj, err := newObject(d.scheme, gvk)
	switch {
	case err != nil && d.anyKind && !d.scheme.IsGroupRegistered(gvk.Group):
		obj, err = &unstructured.Unstructured{}, checkMetadata(loose.Object["metadata"])
	case err == nil && d.bounded:
		err = CheckQuantities(loose.Object, obj)
	}
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(loose.Object)
	if err != nil {
		return nil, err
	}
	violations, err := strictjson.UnmarshalStrict(data, obj)
	if err := errors.Join(append(violations, err)...); err != nil {
		return nil, fmt.Errorf("%s: %w", gvk.Kind, err)
	}
	return obj, nil
}

// checkMetadata is for an unstructured object, whose accessors pass over what has the wrong type.
func checkMetadata(metadata any) error {
	data, err := json.Marshal(metadata)
	if err != nil {
		return err
	}
	violations, err := strictjson.UnmarshalStrict(data, &metav1.ObjectMeta{})
	if err := errors.Join(append(violations, err)...); err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	return nil
}

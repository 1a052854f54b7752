package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on input, which docs/reference/api.md states.
const (
	maxBytes         = 1 << 20
	maxExpandedBytes = 4 << 20
	maxValues        = 100_000
	maxPlaneValues   = 20_000
	maxDepth         = 100
	// maxSeparators bounds the parser's memory, since values can be counted only after it has built them.
	maxSeparators = 2 * maxValues
)

// parse returns the documents in data. If it reports nothing, they are safe to walk through their aliases.
func parse(data []byte, found *report) []*yaml.Node {
	text, err := decodeText(data)
	if err != nil {
		found.add("", "%v", err)
		return nil
	}
	documents, isJSON := parseJSON(text)
	if !isJSON {
		documents, err = parseYAML(text)
	}
	if err != nil {
		found.add("", "it is not valid YAML or JSON: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), syntaxHint(text))
		return nil
	}
	var spent budget
	for _, document := range documents {
		if err := spent.charge(document, 1); err != nil {
			found.add(line(document), "%v", err)
			return nil
		}
		checkKeys(document, found)
	}
	return documents
}

// decodeText returns UTF-8 with no byte order mark.
func decodeText(data []byte) ([]byte, error) {
	if len(data) > maxBytes {
		return nil, fmt.Errorf("it is too large: the limit is %d MiB; pass a file with only the plane", maxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(guessEncoding(data)), data)
	if err != nil || !utf8.Valid(text) || bytes.ContainsFunc(text, isControl) {
		return nil, errors.New("it is binary, or text that is neither UTF-8 nor UTF-16; pass YAML or JSON")
	}
	separators := 0
	for _, c := range []byte(",:?[{") {
		separators += bytes.Count(text, []byte{c})
	}
	if separators > maxSeparators {
		return nil, fmt.Errorf("it has too many values or too deep a nesting: over %d brackets and separators; pass a file with only the plane", maxSeparators)
	}
	return text, nil
}

// guessEncoding spots UTF-16 without a byte order mark as YAML does, by its first character being ASCII.
func guessEncoding(data []byte) transform.Transformer {
	switch {
	case len(data) < 2:
	case data[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.Nop
}

func isControl(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r'
}

// parseYAML leaves aliases unexpanded, and leaves out empty documents.
func parseYAML(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, err
		case document.Content[0].Tag != "!!null":
			documents = append(documents, document.Content[0])
		}
	}
}

// budget is what a file has come to so far, with its aliases expanded.
type budget struct{ values, bytes int }

// charge adds a node to the budget. It stops at the first limit, which also ends an alias that contains itself.
func (b *budget) charge(n *yaml.Node, depth int) error {
	n = resolve(n)
	b.values++
	b.bytes += len(n.Value)
	switch {
	case depth > maxDepth:
		return fmt.Errorf("nesting is deeper than %d levels, or an alias contains itself", maxDepth)
	case b.values > maxValues:
		return fmt.Errorf("there are too many values: over %d with aliases expanded; pass a file with only the plane", maxValues)
	case b.bytes > maxExpandedBytes:
		return fmt.Errorf("aliases expand to over %d MiB; use fewer", maxExpandedBytes>>20)
	}
	for _, child := range n.Content {
		if err := b.charge(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func checkKeys(n *yaml.Node, found *report) {
	if n.Kind == yaml.MappingNode {
		firstLine := map[string]int{}
		for i := 0; i < len(n.Content); i += 2 {
			key := resolve(n.Content[i])
			switch first, duplicate := firstLine[key.Value]; {
			case key.Kind != yaml.ScalarNode:
				found.add(line(key), "a key must be a string; if this is a template, render it first")
			case duplicate:
				found.add(line(key), "duplicate key %q, first seen on line %d; keep one", shorten(key.Value, maxQuoted), first)
			default:
				firstLine[key.Value] = key.Line
			}
		}
	}
	for _, child := range n.Content {
		checkKeys(child, found)
	}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func line(n *yaml.Node) string { return fmt.Sprintf("line %d", n.Line) }

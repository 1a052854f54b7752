package component

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"text/template"
	"text/template/parse"

	"k8s.io/utils/lru"
)

const (
	encodeFunc = "_encode"
	strictKeys = "missingkey=error"
	// insertionMark precedes inserted text in a template's output. YAML cannot hold this character.
	insertionMark = '\x00'
)

// parsedFolders is keyed by content, because fs.Sub returns a new value each time.
var parsedFolders = lru.New(256)

// folder is the parsed form of a component's templates. It is safe for concurrent use.
type folder struct {
	templates *template.Template
	files     []string
	bounded   bool
}

func (f *folder) execute(file string, values any) (string, error) {
	if f.bounded {
		return executeBounded(f.templates, file, values)
	}
	var output strings.Builder
	err := f.templates.ExecuteTemplate(&output, file, values)
	return output.String(), err
}

type source struct{ name, text string }

func loadFolder(fsys fs.FS, bounded bool) (*folder, error) {
	if fsys == nil {
		return nil, errors.New("no templates")
	}
	entries, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return nil, fmt.Errorf("list templates: %w", err)
	}
	var sources []source
	hash := sha256.New()
	for _, entry := range entries {
		name := entry.Name()
		isShared := strings.HasPrefix(name, "_") && strings.HasSuffix(name, ".tpl")
		if entry.IsDir() || !isShared && !isManifest(name) {
			continue
		}
		text, err := fs.ReadFile(fsys, name)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source{name: name, text: string(text)})
		_, _ = fmt.Fprintf(hash, "%q %d %s", name, len(text), text)
	}

	key := fmt.Sprintf("%t %x", bounded, hash.Sum(nil))
	cached, _ := parsedFolders.Get(key)
	if f, ok := cached.(*folder); ok {
		return f, nil
	}
	f, err := parseFolder(sources, bounded)
	if err == nil {
		parsedFolders.Add(key, f)
	}
	return f, err
}

func isManifest(name string) bool { return strings.HasSuffix(name, ".yaml") }

func parseFolder(sources []source, bounded bool) (*folder, error) {
	f := &folder{bounded: bounded, templates: template.New("").Option(strictKeys).Funcs(template.FuncMap{encodeFunc: encode})}
	for _, s := range sources {
		if actions := strings.Count(s.text, "{{"); bounded && actions > maxActions {
			return nil, fmt.Errorf("%s has %d actions; use at most %d", s.name, actions, maxActions)
		}
		if _, err := f.templates.New(s.name).Parse(s.text); err != nil {
			return nil, err
		}
		if isManifest(s.name) {
			f.files = append(f.files, s.name)
		}
	}
	if len(f.files) == 0 {
		return nil, errors.New("no *.yaml file at the root of its templates")
	}
	for _, t := range f.templates.Templates() {
		if t.Tree == nil {
			continue
		}
		if encodeOutputs(t.Root); bounded {
			meter(t.Root, callCost)
		}
	}
	return f, nil
}

// encodeOutputs ends the pipeline of every action that prints with a call of encode.
func encodeOutputs(list *parse.ListNode) {
	if list == nil {
		return
	}
	branch := func(b parse.BranchNode) {
		encodeOutputs(b.List)
		encodeOutputs(b.ElseList)
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			if len(n.Pipe.Decl) == 0 {
				call := parse.NewIdentifier(encodeFunc).SetPos(n.Pos)
				n.Pipe.Cmds = append(n.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Pos: n.Pos, Args: []parse.Node{call}})
			}
		case *parse.IfNode:
			branch(n.BranchNode)
		case *parse.RangeNode:
			branch(n.BranchNode)
		case *parse.WithNode:
			branch(n.BranchNode)
		}
	}
}

// encode writes a value as JSON on one line, which YAML reads as one flow value.
func encode(value any) (string, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	text := strings.TrimSuffix(buf.String(), "\n")

	var out strings.Builder
	// Numbers and booleans are harmless anywhere; the place of everything else is checked.
	if strings.ContainsAny(text[:1], `"[{`) {
		out.WriteByte(insertionMark)
	}
	for _, r := range text {
		// JSON leaves these as they are, but YAML refuses them or reads them as a line break.
		if r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String(), nil
}

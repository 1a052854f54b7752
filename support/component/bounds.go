package component

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"go.yaml.in/yaml/v3"
)

// The limits of one file of a Bounded builder. They count work and not time, so a build stays pure.
const (
	maxActions = 5000
	// maxWork is in characters of actions that are executed. A call of a template has callCost, which bounds recursion.
	maxWork, callCost = 500_000, 250
	// maxText is for the output, and again for all that functions such as printf take and return.
	maxText = 2 << 20
	// maxValues is for the output, as each may become a large struct.
	maxValues = 100_000
	// maxKeys is for one mapping, whose keys the YAML parser compares with each other.
	maxKeys = 5000
)

const spendFunc = "_spend"

var (
	errTooMuchWork = errors.New("it does too much work; look for a loop or a recursion that does not end")
	errTooMuchText = fmt.Errorf("it makes more than %d MiB of text; make less, or split it", maxText>>20)
	errTooWide     = errors.New("printf takes no width of more than three digits, and no *")

	wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*([0-9]{4}|\*)`)
)

// meter has a list, and each loop in it, pay for its actions whenever it is entered.
func meter(list *parse.ListNode, cost int) {
	cost += costOf(list)
	number := &parse.NumberNode{NodeType: parse.NodeNumber, Pos: list.Pos, IsInt: true, Int64: int64(cost), Text: strconv.Itoa(cost)}
	call := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: list.Pos, Args: []parse.Node{parse.NewIdentifier(spendFunc).SetPos(list.Pos), number}}
	pipe := &parse.PipeNode{NodeType: parse.NodePipe, Pos: list.Pos, Cmds: []*parse.CommandNode{call}}
	list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.ActionNode{NodeType: parse.NodeAction, Pos: list.Pos, Pipe: pipe}))
}

func costOf(list *parse.ListNode) (cost int) {
	if list == nil {
		return 0
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			cost += len(n.Pipe.String())
		case *parse.TemplateNode:
			if n.Pipe != nil {
				cost += len(n.Pipe.String())
			}
		case *parse.IfNode:
			cost += len(n.Pipe.String()) + costOf(n.List) + costOf(n.ElseList)
		case *parse.WithNode:
			cost += len(n.Pipe.String()) + costOf(n.List) + costOf(n.ElseList)
		case *parse.RangeNode:
			cost += len(n.Pipe.String()) + costOf(n.ElseList)
			meter(n.List, 1)
		}
	}
	return cost
}

// budget is what one execution has used.
type budget struct {
	work, text int
	output     strings.Builder
}

func executeBounded(templates *template.Template, file string, values any) (string, error) {
	own, err := templates.Clone()
	if err != nil {
		return "", err
	}
	b := &budget{}
	own.Option(strictKeys).Funcs(template.FuncMap{
		spendFunc:  b.spend,
		encodeFunc: b.encode,
		"printf":   b.printf,
		"print":    b.metered(fmt.Sprint),
		"println":  b.metered(fmt.Sprintln),
		"html":     b.metered(template.HTMLEscaper),
		"js":       b.metered(template.JSEscaper),
		"urlquery": b.metered(template.URLQueryEscaper),
	})
	if err = own.ExecuteTemplate(b, file, values); errors.Is(err, errTooMuchWork) {
		err = errTooMuchWork // without the action that was put there for it
	}
	return b.output.String(), err
}

func (b *budget) spend(cost int) (string, error) {
	if b.work += cost; b.work > maxWork {
		return "", errTooMuchWork
	}
	return "", nil
}

func (b *budget) Write(text []byte) (int, error) {
	if b.output.Len()+len(text) > maxText {
		return 0, errTooMuchText
	}
	return b.output.Write(text)
}

// encode is charged too, as a template can call it by name.
func (b *budget) encode(value any) (string, error) {
	text, err := encode(value)
	if err != nil {
		return "", err
	}
	return b.charge(text)
}

func (b *budget) printf(format string, args ...any) (string, error) {
	if wideVerb.MatchString(format) {
		return "", errTooWide
	}
	// Each verb may repeat any argument, padded.
	const padding = 2000
	size, err := b.chargeAll(args)
	if err != nil || strings.Count(format, "%")*(size+padding) > maxText {
		return "", errTooMuchText
	}
	return b.charge(fmt.Sprintf(format, args...))
}

// metered looks at the arguments first, so that no call makes far more than the budget has left.
func (b *budget) metered(format func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if _, err := b.chargeAll(args); err != nil {
			return "", err
		}
		return b.charge(format(args...))
	}
}

func (b *budget) chargeAll(args []any) (size int, _ error) {
	for _, arg := range args {
		text, err := b.charge(fmt.Sprint(arg))
		if err != nil {
			return 0, err
		}
		size += len(text)
	}
	return size, nil
}

func (b *budget) charge(text string) (string, error) {
	if b.text += len(text); b.text > maxText {
		return "", errTooMuchText
	}
	return text, nil
}

// expansion is the size of an output so far, with its aliases expanded.
type expansion struct{ values, text int }

func (e *expansion) add(n *yaml.Node, depth int) error {
	const maxDepth = 100
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	switch e.values, e.text = e.values+1, e.text+len(n.Value); {
	case e.text > maxText:
		return errTooMuchText
	case e.values > maxValues:
		return fmt.Errorf("it makes more than %d values; make fewer, or split it", maxValues)
	case depth > maxDepth:
		return fmt.Errorf("line %d of its output is nested more than %d deep, or has an alias that contains itself", n.Line, maxDepth)
	case n.Kind == yaml.MappingNode && len(n.Content) > 2*maxKeys:
		return fmt.Errorf("line %d of its output begins a mapping of more than %d keys", n.Line, maxKeys)
	}
	for _, child := range n.Content {
		if err := e.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

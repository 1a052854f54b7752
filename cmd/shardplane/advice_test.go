package main

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/runbook"
)

const repository = "../.."

var (
	quotedCommand = regexp.MustCompile("`(shardplane [^`]+)`")
	targets       = []runbook.Target{runbook.InDirectory("plane"), runbook.InCluster("tenant", "demo")}
)

// parse does all that a command does before it acts.
func parse(line string) error {
	cmd, rest, err := newRoot("shardplane").Find(strings.Fields(line)[1:])
	if err != nil {
		return err
	}
	if cmd.HasSubCommands() {
		return errors.New("it names no command")
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestEveryCommandInAMessageOrARunbookParses(t *testing.T) {
	g := NewWithT(t)
	for _, bad := range []string{"recover --shard pods", "recover demo", "rollout", "status demo --wide", "restart demo"} {
		g.Expect(parse("shardplane "+bad)).NotTo(Succeed(), bad)
	}
	runbooks, err := os.ReadFile(filepath.Join(repository, "docs", "runbooks.md"))
	g.Expect(err).NotTo(HaveOccurred())
	var fromRunbooks []string
	for _, target := range targets {
		fromRunbooks = append(fromRunbooks, strings.ReplaceAll(string(runbooks), "TARGET", string(target)))
	}
	for _, texts := range [][]string{fromRunbooks, messages(t)} {
		commands := quotedCommand.FindAllStringSubmatch(strings.Join(texts, "\n"), -1)
		g.Expect(len(commands)).To(BeNumerically(">", 30), "the search has gone blind")
		for _, command := range commands {
			if err := parse(command[1]); err != nil {
				t.Errorf("%s: %v", command[0], err)
			}
		}
	}
}

// messages returns the alerts, each string of the product's source, and each command that it builds for a Target.
func messages(t *testing.T) (texts []string) {
	visit := func(path string, _ fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case strings.HasPrefix(path, "assets") && strings.HasSuffix(path, ".yaml"):
			text, err := os.ReadFile(filepath.Join(repository, path))
			texts = append(texts, regexp.MustCompile(`\{\{.*?\}\}+`).ReplaceAllString(string(text), "x"))
			return err
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(repository, path), nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			texts = append(texts, literal(node, ""))
			texts = append(texts, built(node)...)
		}
		return nil
	}
	for _, root := range []string{"assets", "cmd", "control-plane-operator", "etcd-defrag", "internal"} {
		NewWithT(t).Expect(fs.WalkDir(os.DirFS(repository), root, visit)).To(Succeed())
	}
	return texts
}

func literal(node ast.Node, otherwise string) string {
	if lit, ok := node.(*ast.BasicLit); ok && lit.Kind == token.STRING {
		text, _ := strconv.Unquote(lit.Value) // the parser has checked it
		return text
	}
	return otherwise
}

// built returns what a call of Target.Command gives for each kind of plane. Package heal makes its calls through recover.
func built(node ast.Node) (commands []string) {
	call, ok := node.(*ast.CallExpr)
	if !ok || call.Ellipsis.IsValid() {
		return nil
	}
	method, ok := call.Fun.(*ast.SelectorExpr)
	if !ok {
		return nil
	}
	var words []string
	for _, arg := range call.Args {
		words = append(words, literal(arg, "x"))
	}
	switch receiver, _ := method.X.(*ast.Ident); {
	case method.Sel.Name == "recover":
		words = slices.Concat([]string{"recover", "--shard", "x"}, words)
	case method.Sel.Name != "Command" || len(words) == 0 || receiver != nil && receiver.Name == "exec":
		return nil
	}
	for _, target := range targets {
		if commands = append(commands, target.Command(words[0], words[1:]...)); strings.HasPrefix(words[0], "local ") {
			break
		}
	}
	return commands
}

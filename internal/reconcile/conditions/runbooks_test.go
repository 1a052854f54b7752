package conditions

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

const repository = "../../.."

// source is the declarations of a package, by name.
type source map[string]ast.Node

func sourceOf(t *testing.T, dir string) source {
	g, s := NewWithT(t), source{}
	paths, err := filepath.Glob(filepath.Join(repository, dir, "*.go"))
	g.Expect(paths, err).NotTo(BeEmpty())
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		g.Expect(err).NotTo(HaveOccurred())
		for node := range ast.Preorder(file) {
			switch decl := node.(type) {
			case *ast.FuncDecl:
				s[decl.Name.Name] = decl
			case *ast.ValueSpec:
				if len(decl.Values) == 1 {
					s[decl.Names[0].Name] = decl
				}
			}
		}
	}
	return s
}

var reasonName = regexp.MustCompile(`^[rR]eason[A-Z]`)

// reasons finds those that a node names, itself or through the declarations that it uses. Each is visited once.
func (s source) reasons(from ast.Node) sets.Set[string] {
	found := sets.New[string]()
	add := func(expr ast.Expr) {
		if lit, ok := expr.(*ast.BasicLit); ok {
			reason, _ := strconv.Unquote(lit.Value) // the parser has checked it
			found.Insert(reason)
		}
	}
	for node := range ast.Preorder(from) {
		switch n := node.(type) {
		case *ast.Ident:
			if decl, ok := s[n.Name]; ok {
				delete(s, n.Name)
				found = found.Union(s.reasons(decl))
			}
		case *ast.ValueSpec:
			if kind, _ := n.Type.(*ast.Ident); len(n.Values) == 1 && (reasonName.MatchString(n.Names[0].Name) || kind.String() == "Reason") {
				add(n.Values[0])
			}
		case *ast.KeyValueExpr:
			if key, _ := n.Key.(*ast.Ident); key.String() == "Reason" {
				add(n.Value)
			}
		case *ast.CallExpr:
			if name, _ := n.Fun.(*ast.Ident); name.String() == "problemf" {
				add(n.Args[0])
			} else if name.String() == "firstComponent" {
				add(n.Args[1])
			}
		}
	}
	return found
}

func (s source) allReasons() sets.Set[string] {
	found := sets.New[string]()
	for _, decl := range maps.Clone(s) {
		found = found.Union(source{}.reasons(decl))
	}
	return found
}

// degradedReasons follows that condition's rules.
func degradedReasons(t *testing.T) sets.Set[string] {
	s := sourceOf(t, "internal/reconcile/conditions")
	for name, decl := range sourceOf(t, "api/v1alpha1") {
		if reasonName.MatchString(name) {
			s[name] = decl
		}
	}
	// The rules read these, but do not give their reasons.
	for _, name := range []string{"Status", "shardDown", "memberStarting", "whileAwake"} {
		delete(s, name)
	}
	table := s["conditions"].(*ast.ValueSpec).Values[0].(*ast.CompositeLit)
	for i, c := range conditions {
		if c.name == v1alpha1.ConditionDegraded {
			return s.reasons(table.Elts[i])
		}
	}
	return nil
}

func TestEveryReasonHasARunbook(t *testing.T) {
	g := NewWithT(t)
	text, err := os.ReadFile(filepath.Join(repository, "docs", "runbooks.md"))
	g.Expect(err).NotTo(HaveOccurred())
	page := string(text)

	// A message of Degraded links to a section. Some of its reasons come with the facts.
	linked := degradedReasons(t).Union(sourceOf(t, "internal/credentials").allReasons())
	g.Expect(linked.UnsortedList()).To(ContainElements(ReasonNotLeading, v1alpha1.ReasonMoveBlocked, "APIServerFailing", "AuthorityLost"))
	linked.Insert(ReasonRecordLost, ReasonAwaitingRestore, ReasonKeyMaterialLost, ReasonReconcileError, v1alpha1.ConditionBackupOverdue,
		v1alpha1.ConditionAddOnsFailing, v1alpha1.ReasonMembersShareNode)
	for _, reason := range []heal.Reason{
		heal.ReplacingMember, heal.MemberStranded, heal.Rebuilding, heal.ReclaimingSpace, heal.QuotaAlmostFull,
		heal.QuorumLost, heal.DataLost, heal.DataCorrupt, heal.DiskFull, heal.QuotaExceeded,
	} {
		linked.Insert(string(reason))
	}
	for _, reason := range sets.List(linked) {
		_, anchor, _ := strings.Cut(runbook.Link(reason, "message"), "/docs/runbooks.md#")
		if !strings.Contains(strings.ToLower(page), "\n## "+strings.TrimSuffix(anchor, ")")+"\n") {
			t.Errorf("%s has no section", reason)
		}
	}

	// A table will do for the others.
	all := sets.New[string]()
	for _, dir := range []string{"api/v1alpha1", "internal/etcd/heal", "internal/reconcile/conditions", "control-plane-operator/internal/podruntime"} {
		all = all.Union(sourceOf(t, dir).allReasons())
	}
	g.Expect(all.UnsortedList()).To(ContainElements("QuorumLost", "Reconnecting", "UnmanagedEtcdMisconfigured"))
	for _, reason := range sets.List(all) {
		if !regexp.MustCompile(`(?m)^(## ` + reason + `$|\| [^|]*\b` + reason + `\b)`).MatchString(page) {
			t.Errorf("%s has no section and no row", reason)
		}
	}
}

package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var (
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	absoluteURL = regexp.MustCompile(`^[a-z]+:`)
	heading     = regexp.MustCompile(`(?m)^#{1,6} +(.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestQuickLinksResolve(t *testing.T) {
	links := 0
	for _, path := range markdownFiles(t) {
		prose := codeSpan.ReplaceAllString(readPage(t, path).prose, "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if target := match[1]; !absoluteURL.MatchString(target) {
				checkLink(t, path, target)
				links++
			}
		}
	}
	NewWithT(t).Expect(links).To(BeNumerically(">", 100), "the manual was not found")
}

func checkLink(t *testing.T, from, target string) {
	t.Helper()
	file, anchor, hasAnchor := strings.Cut(target, "#")
	path := from
	if file != "" {
		path = filepath.Join(filepath.Dir(from), file)
	}
	if _, err := os.Stat(path); err != nil {
		t.Errorf("%s links to %s: %v", from, target, err)
		return
	}
	if hasAnchor && filepath.Ext(path) == ".md" && !slices.Contains(anchors(readPage(t, path)), anchor) {
		t.Errorf("%s links to %s, which has no such heading", from, target)
	}
}

// anchors names the headings as GitHub does, which numbers those that repeat.
func anchors(p page) (all []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		title := strings.ToLower(link.ReplaceAllString(match[1], ""))
		name := strings.ReplaceAll(punctuation.ReplaceAllString(title, ""), " ", "-")
		anchor := name
		if seen[name] > 0 {
			anchor = fmt.Sprintf("%s-%d", name, seen[name])
		}
		seen[name]++
		all = append(all, anchor)
	}
	return all
}

// markdownFiles leaves out Git's own folder and what the build makes.
func markdownFiles(t *testing.T) (paths []string) {
	t.Helper()
	skipped := []string{".git", "bin", "dist"}
	err := fs.WalkDir(os.DirFS(repository), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(skipped, path):
			return fs.SkipDir
		case filepath.Ext(path) == ".md":
			paths = append(paths, filepath.Join(repository, path))
		}
		return nil
	})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return paths
}

package addon

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

var (
	// guideFile is a code block whose first line is a comment that names a file.
	guideFile    = regexp.MustCompile("(?s)```(?:go|yaml)\n(?://|#) ([\\w/]+\\.(?:go|yaml))\n(.*?)```")
	guideConsole = regexp.MustCompile("(?s)```console\n(.*?)```")
	guideExcerpt = regexp.MustCompile("(?s)```go\n// from (\\S+)\n(.*?)```")
)

// runGuide writes the files of docs/how-to/authors.md into a module of their own, and types its commands.
func runGuide(t *testing.T, config *rest.Config) {
	g, dir := NewWithT(t), t.TempDir()
	repository, err := filepath.Abs("../../..")
	g.Expect(err).NotTo(HaveOccurred())
	guide := string(read(g, filepath.Join(repository, "docs/how-to/authors.md")))

	version := regexp.MustCompile(`(?m)^go .*\n`).FindString(string(read(g, filepath.Join(repository, "go.mod"))))
	files := map[string]string{"go.mod": "module example.com/hello\n" + version, "go.work": version + "use .\nuse " + strconv.Quote(repository) + "\n"}
	componentLines := 0
	for _, match := range guideFile.FindAllStringSubmatch(guide, -1) {
		name, text := match[1], match[2]
		files[name] = text
		if strings.HasPrefix(name, "greeter/") && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			componentLines += strings.Count(text, "\n")
		}
	}
	g.Expect(componentLines).To(And(BeNumerically(">", 0), BeNumerically("<=", 30)))
	t.Logf("the component has %d lines of Go", componentLines)
	for name, text := range files {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	g.Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"c": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "c"}},
		CurrentContext: "c",
	}, kubeconfig)).To(Succeed())

	commands := 0
	for _, block := range guideConsole.FindAllStringSubmatch(guide, -1) {
		for _, entry := range strings.Split("\n"+block[1], "\n$ ")[1:] {
			line, want, _ := strings.Cut(entry, "\n")
			cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "KUBECONFIG="+kubeconfig, "GOWORK="+filepath.Join(dir, "go.work"))
			out, err := cmd.CombinedOutput()
			g.Expect(err).NotTo(HaveOccurred(), "%s:\n%s", line, out)
			if want = strings.TrimSpace(want); want != "" {
				g.Expect(strings.TrimSpace(string(out))).To(Equal(want), line)
			}
			commands++
		}
	}
	g.Expect(commands).To(BeNumerically(">=", 3))
	g.Expect(read(g, filepath.Join(dir, "greeter/testdata/greeter.yaml"))).To(ContainSubstring("kind: Deployment"))

	// Every other block of Go is a part of the add-on, but for its indentation.
	excerpts := guideExcerpt.FindAllStringSubmatch(guide, -1)
	for _, match := range excerpts {
		squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
		g.Expect(squeeze(string(read(g, filepath.Join(repository, match[1]))))).To(ContainSubstring(squeeze(match[2])))
	}
	goFiles := regexp.MustCompile("```go\n// \\S+\\.go\n").FindAllString(guide, -1)
	g.Expect(strings.Count(guide, "```go\n")).To(Equal(len(goFiles)+len(excerpts)), "a block of Go is neither a file nor an excerpt")
}

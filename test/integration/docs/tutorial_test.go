package docs

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/cli"
)

const (
	tutorialLimit = 10 * time.Minute
	// planeDir is the tutorial's --dir.
	planeDir = "demo"
	// endOfStep is printed after each step, to tell their outputs apart.
	endOfStep = "--- end of step ---"
)

// step is an sh block of a tutorial, and the text block after it, which shows its standard output.
type step struct{ commands, shown string }

func TestTheLaptopTutorial(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	steps := stepsOf(t, readPage(t, filepath.Join(repository, "docs/start/laptop.md")))
	g.Expect(len(steps)).To(BeNumerically(">=", 5))
	shardplane, kubectl := cli.Path(t), testenv.Binary(t, kubebin.Kubectl, "")
	stopAfterwards(t, shardplane, filepath.Join(dir, planeDir))

	// One shell runs all steps, because the reader's variables last from one to the next.
	var script strings.Builder
	for _, s := range steps {
		fmt.Fprintf(&script, "%s\necho '%s'\n", s.commands, endOfStep)
	}
	stdout := runShell(t, dir, script.String(), shardplane, kubectl)

	outputs := strings.Split(stdout, endOfStep)
	g.Expect(outputs).To(HaveLen(len(steps) + 1))
	for i, s := range steps {
		g.Expect(squeeze(outputs[i])).To(MatchRegexp(patternOf(s.shown)), "the output of\n%s", s.commands)
	}
}

func stepsOf(t *testing.T, p page) (steps []step) {
	t.Helper()
	for _, b := range p.blocks {
		switch {
		case b.language == "sh":
			steps = append(steps, step{commands: b.text})
		case b.language == "text" && len(steps) > 0:
			steps[len(steps)-1].shown += b.text
		default:
			t.Fatalf("this block is neither commands nor their output, so nothing would check it:\n%s", b.text)
		}
	}
	return steps
}

func stopAfterwards(t *testing.T, shardplane, dir string) {
	t.Helper()
	deaths.Guard(t, dir)
	t.Cleanup(func() {
		if _, err := os.Stat(dir); err != nil {
			return
		}
		if out, err := exec.Command(shardplane, "local", "down", "--dir", dir).CombinedOutput(); err != nil {
			t.Errorf("stop the plane: %v\n%s", err, out)
		}
	})
}

// runShell stops at the first command that fails. The programs come first on its PATH.
func runShell(t *testing.T, dir, script string, programs ...string) string {
	t.Helper()
	g, bin := NewWithT(t), t.TempDir()
	for _, program := range programs {
		g.Expect(os.Symlink(program, filepath.Join(bin, filepath.Base(program)))).To(Succeed())
	}
	ctx, cancel := context.WithTimeout(t.Context(), tutorialLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-euxo", "pipefail", "-c", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(),
		"PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"),
		// Whatever the tutorial comes to say, kubectl must not reach the developer's own cluster.
		"KUBECONFIG="+filepath.Join(dir, planeDir, "kubeconfig"),
		"KUBECACHEDIR="+t.TempDir())
	// A timeout must end the shell's command too, or `local down` would wait for it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	g.Expect(err).NotTo(HaveOccurred(), "stdout:\n%s\nstderr:\n%s", &stdout, &stderr)
	return stdout.String()
}

// patternOf matches a whole output, in which … stands for any text.
func patternOf(shown string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(shown)), "…", ".*") + "$"
}

// squeeze drops the widths of columns, which depend on their values.
func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

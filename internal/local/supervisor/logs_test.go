package supervisor

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheCauseIsTheLineThatAnnouncedTheEnd(t *testing.T) {
	for output, cause := range map[string]string{
		"I0101 starting\nError: unknown flag: --x\nUsage:\n  kube-apiserver\n":           "unknown flag: --x",
		"E0101 1 a.go:1] retrying\nE0101 1 run.go:72] \"command failed\" err=\"bind\"\n": `E0101 1 run.go:72] "command failed" err="bind"`,
		"{\"level\":\"panic\",\"msg\":\"bad db\",\"stacktrace\":\"a\"}\npanic: bad db\n": `{"level":"panic","msg":"bad db"`,
		"first\nlast words\n\n":  "last words",
		strings.Repeat("x", 900): strings.Repeat("x", maxCauseBytes),
		"":                       "",
	} {
		NewWithT(t).Expect(causeIn(output)).To(Equal(cause))
	}
}

func TestAnEarlierRunIsNeverBlamed(t *testing.T) {
	g := NewWithT(t)
	path := filepath.Join(t.TempDir(), "process.log")
	run := func(script string) error {
		log, err := openLog(path)
		g.Expect(err).NotTo(HaveOccurred())
		defer log.close()
		cmd := exec.Command("sh", "-c", script)
		cmd.Stdout = log.file
		g.Expect(cmd.Run()).NotTo(Succeed())
		return log.explain(cmd.ProcessState)
	}
	g.Expect(run("echo 'error: first'; exit 1")).To(MatchError("first (exit status 1)"))
	g.Expect(run("exit 2")).To(MatchError("exit status 2"))
	g.Expect(run("echo all is well; kill -9 $$")).To(MatchError("signal: killed"))
}

func TestRotationKeepsTheWritersFile(t *testing.T) {
	g := NewWithT(t)
	path := filepath.Join(t.TempDir(), "process.log")
	log, err := openLog(path)
	g.Expect(err).NotTo(HaveOccurred())
	defer log.close()
	for _, line := range []string{"one\n", "two\n", "three\n"} {
		g.Expect(log.file.WriteString(line)).To(Equal(len(line)))
		g.Expect(rotate(path, 8)).To(Succeed())
	}
	g.Expect(os.ReadFile(path + ".1")).To(BeEquivalentTo("one\ntwo\n"))
	g.Expect(os.ReadFile(path)).To(BeEquivalentTo("three\n"))
}

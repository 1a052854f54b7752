package migration

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/support/pki"
	"github.com/shardplane/shardplane/support/stateful/migration/internal/volumecopy"
)

const unprivileged = 65532

// The test binary is also the component's program, which never runs as root.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "shardplane-") && os.Geteuid() == 0 {
		if syscall.Setgroups(nil) != nil || syscall.Setgid(unprivileged) != nil || syscall.Setuid(unprivileged) != nil {
			panic("cannot give up root")
		}
	}
	Main()
	os.Exit(m.Run())
}

// directory returns a directory with these files, all of the program's user.
func directory(t *testing.T, files map[string]string) string {
	g := NewWithT(t)
	dir, err := os.MkdirTemp("", "migration-")
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	_ = os.Chown(dir, unprivileged, unprivileged)
	for name, content := range files {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o400)).To(Succeed())
		_ = os.Chown(filepath.Join(dir, name), unprivileged, unprivileged)
	}
	return dir
}

// start returns the rest of the line in which the program first logs phrase.
func start(t *testing.T, phrase string, args ...string) (*exec.Cmd, string) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	stderr, err := cmd.StderrPipe()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	NewWithT(t).Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(stderr); lines.Scan(); t.Log(lines.Text()) {
		if _, rest, found := strings.Cut(lines.Text(), phrase); found {
			return cmd, rest
		}
	}
	t.Fatalf("%s ended without logging %q", args[0], phrase)
	return nil, ""
}

func startSender(t *testing.T, old string) (key, address string) {
	pair, err := pki.NewAuthority("copy", time.Now())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	key = directory(t, map[string]string{"tls.crt": string(pair.Cert), "tls.key": string(pair.Key)})
	_, address = start(t, "old volume on ", sendCommand, old, key, "127.0.0.1:0")
	return key, address
}

func TestKilledGateResumes(t *testing.T) {
	g, files := NewWithT(t), map[string]string{}
	for i := range 100 {
		files[fmt.Sprint(i)] = strings.Repeat(fmt.Sprint(i), 100_000)
	}
	key, address := startSender(t, directory(t, files))
	fresh := directory(t, nil)

	gate, _ := start(t, "copying", gateCommand, fresh, key, address)
	g.Expect(gate.Process.Kill()).To(Succeed())
	g.Expect(gate.Wait()).To(HaveOccurred())
	g.Expect(filepath.Join(fresh, volumecopy.Marker)).NotTo(BeAnExistingFile())

	gate, _ = start(t, "copied", gateCommand, fresh, key, address)
	g.Expect(gate.Wait()).To(Succeed())
	for name, content := range files {
		g.Expect(os.ReadFile(filepath.Join(fresh, name))).To(BeEquivalentTo(content))
	}
	g.Expect(exec.Command(os.Args[0], gateCommand, fresh, directory(t, nil), address).Run()).To(Succeed(), "a marked volume needs no Secret")
}

func TestGateWaitsUntilItIsReleased(t *testing.T) {
	g, fresh, secret := NewWithT(t), directory(t, nil), directory(t, nil)
	_, address := startSender(t, directory(t, nil))
	gate, _ := start(t, "waiting", gateCommand, fresh, secret, address)
	g.Expect(filepath.Join(fresh, volumecopy.Marker)).NotTo(BeAnExistingFile())
	g.Expect(os.WriteFile(filepath.Join(secret, releasedKey), nil, 0o644)).To(Succeed())
	g.Expect(gate.Wait()).To(Succeed())
	g.Expect(filepath.Join(fresh, volumecopy.Marker)).To(BeAnExistingFile())
}

func TestGateSaysWhatItCannotKeep(t *testing.T) {
	cases := map[string]func(path string) error{
		"may not read it": func(path string) error { return os.Chmod(path, 0) },
	}
	if os.Geteuid() == 0 { // only root can make another user's file
		cases[`"file" belongs to 0:0, which user 65532 cannot keep`] = func(path string) error {
			_ = os.Chmod(path, 0o644)
			return os.Chown(path, 0, 0)
		}
	}
	for want, spoil := range cases {
		g, old, fresh := NewWithT(t), directory(t, map[string]string{"file": "data"}), directory(t, nil)
		g.Expect(spoil(filepath.Join(old, "file"))).To(Succeed())
		key, address := startSender(t, old)
		gate, reason := start(t, failurePrefix, gateCommand, fresh, key, address)
		g.Expect(reason).To(ContainSubstring(want))
		g.Expect(gate.Wait()).To(HaveOccurred())
		g.Expect(filepath.Join(fresh, volumecopy.Marker)).NotTo(BeAnExistingFile())
	}
}

func TestSenderFollowsANewKey(t *testing.T) {
	g, fresh := NewWithT(t), directory(t, nil)
	key, address := startSender(t, directory(t, map[string]string{"file": "data"}))
	pair, err := pki.NewAuthority("copy", time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	renewed := directory(t, map[string]string{"tls.crt": string(pair.Cert), "tls.key": string(pair.Key)})
	for _, name := range []string{"tls.crt", "tls.key"} {
		g.Expect(os.Rename(filepath.Join(renewed, name), filepath.Join(key, name))).To(Succeed())
	}
	gate, first := start(t, "", gateCommand, fresh, key, address)
	g.Expect(first).NotTo(ContainSubstring("waiting"))
	g.Expect(gate.Wait()).To(Succeed())
	g.Expect(os.ReadFile(filepath.Join(fresh, "file"))).To(BeEquivalentTo("data"))
}

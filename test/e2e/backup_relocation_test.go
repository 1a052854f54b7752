//go:build e2e

package e2e

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

// journey is a plane that comes from elsewhere, and is relocated twice.
type journey struct {
	*vault
	// kept is what the plane had at its last stop, and written names all that was acknowledged since it set out.
	kept    ledger
	written []string
	// dir is the local plane's, and file is what that was started from.
	dir, file string
}

func newJourney(t *testing.T, v *vault) *journey {
	t.Helper()
	laptop := t.TempDir()
	j := &journey{vault: v, dir: filepath.Join(laptop, "plane"), file: filepath.Join(laptop, "plane.yaml")}
	deaths.Guard(t, j.dir)
	t.Cleanup(func() { _, _ = shardplane(context.Background(), "local", "down", "--dir", j.dir) }) // if a failure left it running
	return j
}

// cli runs on the laptop, which has the store's credentials.
func (j *journey) cli(g Gomega, p *hosted, args ...string) string {
	out, err := shardplaneWith(p.ctx, j.s3.Env(), args...)
	g.Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(string(out))
}

// depart has the writers go on until the last backup has been taken, and returns its URL.
func (j *journey) depart(g *WithT, p *hosted, kubeconfig []byte, quiesceAndBackUp func() string) string {
	ctx, stop := context.WithCancel(p.ctx)
	defer stop()
	admin, stem := &login{}, "w-"+rand.String(5)+"-"
	admin.kubeconfig.Store(new(string(kubeconfig)))
	var all []*writers
	for _, k := range followed {
		all = append(all, p.startWriters(ctx, k, stem, admin))
	}
	g.Eventually(func() int { return len(acknowledged(all, time.Now())) }).Should(BeNumerically(">=", 20))
	url := quiesceAndBackUp()
	stop()
	for _, w := range all {
		w.running.Wait()
	}
	written := acknowledged(all, time.Now())
	p.t.Logf("%d writes were acknowledged", len(written))
	j.written = append(j.written, written...)
	return url
}

func (j *journey) expectArrived(g Gomega, p *hosted, api kubernetes.Interface) {
	now := p.ledger(g, api)
	g.Expect(j.kept.lackingIn(now)).To(BeEmpty())
	g.Expect(slices.DeleteFunc(slices.Clone(j.written), func(name string) bool { return now[name] != "" })).To(BeEmpty(), "acknowledged writes were lost")
	g.Expect(events.stored(p.ctx, api)).To(HaveKey("imported"), "a shard in memory came along")
	j.kept = now
}

func (j *journey) localLogin(g Gomega) []byte {
	kubeconfig, err := os.ReadFile(filepath.Join(j.dir, "kubeconfig"))
	g.Expect(err).NotTo(HaveOccurred())
	return kubeconfig
}

func (j *journey) goesToLaptop(g *WithT, p *hosted) {
	j.admit(g, p)
	url := j.depart(g, p, p.adminLogin(g), func() string {
		p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
			spec.Quiesced, spec.Backups.SecretName = true, storeSecret
		})
		return j.backUp(g, p, "--include-memory")
	})
	g.Expect(p.condition(v1alpha1.ConditionAvailable)(g)).To(HavePrefix("False Quiesced"))
	g.Expect(p.pods(g, "kube-apiserver")).To(BeEmpty())
	exported := j.cli(g, p, "export", p.hcp.Name, "-n", p.ns, "--restore", url, "--identity-secret", identitySecret, "--secrets")
	g.Expect(os.WriteFile(j.file, []byte(exported), 0o600)).To(Succeed())
	p.erase(g)

	j.cli(g, p, "local", "up", "-f", j.file, "--dir", j.dir, "--restore", url, "--identity", j.identityFile)
	api, _, err := p.connect(j.localLogin(g))
	g.Expect(err).NotTo(HaveOccurred())
	j.expectArrived(g, p, api)
}

func (j *journey) comesBack(g *WithT, p *hosted) {
	read, err := manifest.ReadFile(j.file, nil)
	g.Expect(err).NotTo(HaveOccurred())
	read.Plane.Spec.Quiesced = true
	quiesced, err := yaml.Marshal(read.Plane)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(j.file, quiesced, 0o600)).To(Succeed())
	url := j.depart(g, p, j.localLogin(g), func() string {
		g.Expect(j.cli(g, p, "local", "up", "-f", j.file, "--dir", j.dir)).To(ContainSubstring("is quiesced"))
		return j.cli(g, p, "backup", "create", "--dir", j.dir, "--to", j.prefix(), "--recipient", j.recipient, "--include-memory")
	})
	j.putLocalSecret(g, storeSecret, j.s3.SecretData())
	j.putLocalSecret(g, identitySecret, map[string][]byte{restore.IdentityKey: []byte(j.identity)})
	exported := j.cli(g, p, "export", "--dir", j.dir, "--restore", url, "--identity-secret", identitySecret, "--secrets")
	j.cli(g, p, "local", "down", "--dir", j.dir)

	p.ns = newNamespace(p.t)
	p.apply(g, exported)
	p.awaitSettled(g)
	j.expectArrived(g, p, p.api(g))
	p.expectNoErrand(g)
}

func (j *journey) putLocalSecret(g Gomega, name string, data map[string][]byte) {
	dir := filepath.Join(j.dir, "secrets", name)
	g.Expect(os.MkdirAll(dir, 0o700)).To(Succeed())
	for key, value := range data {
		g.Expect(os.WriteFile(filepath.Join(dir, key), value, 0o600)).To(Succeed())
	}
}

// apply creates an export's objects in the plane's namespace, whichever they name.
func (p *hosted) apply(g Gomega, exported string) {
	for decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(exported)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return
		}
		g.Expect(err).NotTo(HaveOccurred())
		if object.SetNamespace(p.ns); object.GetKind() != "Namespace" {
			g.Expect(kube.Create(p.ctx, &object)).To(Succeed())
		}
	}
}

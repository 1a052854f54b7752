package local_test

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

const fixtureDir = "testdata/format1"

// fixture returns a backup that the first release wrote, and a key that has only its file.
func (p *plane) fixture() (url string, key ageKey) {
	dir, err := filepath.Abs(fixtureDir)
	p.Expect(err).NotTo(HaveOccurred())
	return filepath.Join(dir, "backup"), ageKey{file: filepath.Join(dir, "identity.txt")}
}

func TestABackupOfTheFirstFormatStillRestores(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	url, key := p.fixture()
	p.Expect(p.begin(p.untargeted("backup", "verify", url, "--identity", key.file)).result()).To(HaveSuffix("is whole"))
	p.Expect(p.list(url)).To(ConsistOf(HaveField("Complete", true)))
	p.Expect(p.begin(p.untargeted("backup", "extract", url, "--identity", key.file, "-n", namespace, "--secrets")).result()).
		To(And(ContainSubstring("kind: ConfigMap"), ContainSubstring("kind: Secret")))
	p.spec = p.begin(p.untargeted("backup", "spec", url, "--identity", key.file)).result()
	p.up(key.opening(url)...)

	var want map[string]types.UID
	p.Expect(json.Unmarshal(p.read(fixtureDir+"/objects.json"), &want)).To(Succeed())
	p.Expect(p.objects()).To(And(HaveLen(len(someKinds)), Equal(want)))
	p.expectHomes(map[string]string{"leases": "leases", "secrets": "default"})
	p.expectOneKey("default")
	p.Expect(p.whoIs(&rest.Config{TLSClientConfig: rest.TLSClientConfig{
		CAFile: fixtureDir + "/root-ca.crt", CertFile: fixtureDir + "/user.crt", KeyFile: fixtureDir + "/user.key",
	}})).To(Equal("old-user"))
	p.Expect(p.status().Restore.Message).To(ContainSubstring("with a new front-proxy-signer, as the backup's has expired"))
	p.Expect(p.text()).To(HavePrefix("demo: Available"))
}

func TestChangesOfTheFirstFormatStillRestore(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	url, key := p.fixture()
	folder := filepath.Join(url, "../continuous")
	changes := filepath.Join(folder, "changes-pvogizn5-e3b0c4")
	p.Expect(p.begin(p.untargeted("backup", "verify", changes, "--identity", key.file)).result()).To(Equal("the 4 segments of demo/demo are whole"))
	p.Expect(p.restorable(folder)).To(HaveLen(1))
	p.Expect(p.extracting(folder, key, "2027-01-04T16:50:48+01:00", "-n", namespace, "--secrets").result()).
		To(And(ContainSubstring("name: early"), ContainSubstring("name: kept"), Not(ContainSubstring("name: late"))))
	p.up(append(key.opening(changes), "--at", "latest")...)
	p.Expect(slices.Collect(maps.Keys(p.objects()))).To(ConsistOf("configmaps/kept", "secrets/late"))
}

package encryption_test

import (
	_ "embed"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// format1 is what users have stored. It must open whole for ever, so it is never regenerated.
//
//go:embed testdata/format-1.json
var format1 string

func TestFormat1OpensWhole(t *testing.T) {
	g := NewWithT(t)
	ring, err := encryption.Decode([]byte(format1))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(ring.Encode()).To(MatchJSON(format1))
	g.Expect(providers(g, ring)).To(HaveExactElements(ContainSubstring("key-present"), ContainSubstring("vault"), ContainSubstring("identity")))
}

func TestDecodeRefusesWhatItCannotTrust(t *testing.T) {
	for text, want := range map[string]string{
		format1[:200]: "it is not JSON",
		"{}":          "it lacks its format or a key",
		strings.Replace(format1, `"format": 1`, `"format": 2`, 1):        "it has format 2 and this release reads up to 1",
		strings.Replace(format1, `"next": "vault"`, `"next": "gone"`, 1): "it lacks its format or a key",
	} {
		_, err := encryption.Decode([]byte(text))
		NewWithT(t).Expect(err).To(MatchError(want))
	}
}

const former = `
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [configmaps]
  providers: [{aesgcm: {keys: [{name: other, secret: b3RoZXI=}]}}]
- resources: [secrets]
  providers: [{aescbc: {keys: [{name: theirs, secret: aHVzaGh1c2hodXNoaHVzaA==}]}}, {identity: {}}]
`

func TestAnotherClustersKeysOnlyRead(t *testing.T) {
	g, own := NewWithT(t), encryption.New(v1alpha1.Encryption{}, true)
	ring, err := own.AdmitFormer([]byte(former))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(providers(g, ring)).To(HaveExactElements(ContainSubstring(own.Keys[0].Name), ContainSubstring("theirs"), ContainSubstring("identity")))

	ring, _ = ring.Advance(v1alpha1.Encryption{}, "", encryption.Observation{Rewritten: true})
	g.Expect(ring.AdmitFormer([]byte(former))).To(HaveField("Keys", own.Keys), "keys that were dropped stay away")

	for text, want := range map[string]string{
		"aHVzaA==": "it is not an EncryptionConfiguration",
		strings.Replace(former, "Gh1c2hodXNoaHVza", "", 1):                              "expected length",
		strings.Replace(former, "[secrets]", "[pods]", 1):                               "no entry for secrets",
		strings.Replace(former, "{identity: {}}", "{kms: {name: old, endpoint: a}}", 1): "KMS v1",
	} {
		_, err := own.AdmitFormer([]byte(text))
		g.Expect(err).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("aHVza")))))
	}
}

func TestAFormerPluginsSocketCanBeCorrected(t *testing.T) {
	g, ring := NewWithT(t), encryption.New(v1alpha1.Encryption{}, true)
	for _, socket := range []string{"unix:///wrong", "unix:///right"} {
		var err error
		ring, err = ring.AdmitFormer([]byte(strings.Replace(former, "{identity: {}}", "{kms: {apiVersion: v2, name: old, endpoint: '"+socket+"'}}", 1)))
		g.Expect(err).NotTo(HaveOccurred())
	}
	g.Expect(providers(g, ring)).To(ContainElements(ContainSubstring("right"), ContainSubstring("theirs")))
	g.Expect(providers(g, ring)).NotTo(ContainElement(ContainSubstring("wrong")))
}

func TestABackupsPluginStaysOnlyIfItsRestoreIsCommitted(t *testing.T) {
	own, rec := encryption.New(desiredShards[0], false), record.Record{ID: "plane", Restores: record.Restores{Ended: 2, Layout: 3}}
	ring := own.Borrow(encryption.New(desiredShards[2], false), &rec)
	for name, c := range map[string]struct {
		change func(*record.Record)
		keys   int
	}{
		"under way": {func(r *record.Record) { r.Move = &record.Move{Restore: true, Phase: v1alpha1.MoveSwitching} }, 2},
		"a stale record": {func(r *record.Record) {
			r.Restores.Ended, r.Move = 1, &record.Move{Restore: true, Phase: v1alpha1.MoveGivingUp}
		}, 2},
		"committed":     {func(r *record.Record) { r.Restores.Ended, r.Restores.Layout = 3, 4 }, 2},
		"another plane": {func(r *record.Record) { r.Restores.Ended, r.ID = 3, "copy" }, 2},
		"giving up":     {func(r *record.Record) { r.Move = &record.Move{Restore: true, Phase: v1alpha1.MoveGivingUp} }, 1},
		"failed":        {func(r *record.Record) { r.Restores.Ended = 3 }, 1},
	} {
		now := rec
		c.change(&now)
		NewWithT(t).Expect(ring.FollowRestore(&now).Keys).To(HaveLen(c.keys), name)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(format1))
	f.Fuzz(func(t *testing.T, data []byte) {
		ring, err := encryption.Decode(data)
		if err != nil {
			return
		}
		for _, want := range desiredShards {
			next, _ := ring.Advance(want, "1", encryption.Observation{Rewritten: true})
			NewWithT(t).Expect(next.Configuration()).NotTo(BeEmpty())
		}
	})
}

package restore_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/testutil/testpack"
)

func TestASnapshotHasOneDigestHoweverItComes(t *testing.T) {
	g := NewWithT(t)
	snapshot, _ := cluster(t)
	openShift := testpack.Files{"snapshot_2030-01-31_080000.db": snapshot, "static_kuberesources_2030-01-31_080000.tar.gz": testpack.Gzip(t, nil)}
	checksum := fmt.Sprintf("%x", snapshot[len(snapshot)-sha256.Size:])
	for _, from := range []string{file(t, snapshot), file(t, openShift.Zip(t)), file(t, testpack.Gzip(t, openShift.Tar(t))), folder(t, openShift)} {
		g.Expect(stage(t, "{}", from, nil)).To(And(HaveField("Digest", checksum), HaveField("Summary", "the snapshot's 1 keys under /registry")))
	}
}

func TestAFolderWithoutOneSnapshotIsNamed(t *testing.T) {
	for want, files := range map[string]testpack.Files{
		`holds 2 snapshots, from "snapshot_1.db" to "snapshot_2.db"`:     {"snapshot_1.db": nil, "snapshot_2.db": nil},
		"data directory of an etcd member; give its file member/snap/db": {"member/snap/db": nil},
		"there is no snapshot at that URL":                               {"static_kuberesources_1.tar.gz": nil},
	} {
		NewWithT(t).Expect(stage(t, "{}", folder(t, files), nil)).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestAMembersFileNeedsNoChecksumAndASoundStructure(t *testing.T) {
	const noChecksum = "restore: {noChecksum: true}"
	g := NewWithT(t)
	snapshot, db := cluster(t, "/registry/example.com/things/a", "original")
	g.Expect(stage(t, "{}", file(t, db), nil)).Error().To(MatchError(MatchRegexp("--no-checksum, or noChecksum: true in spec.restore")))

	// The two differ in neither size nor ending.
	for _, db := range [][]byte{db, bytes.ReplaceAll(db, []byte("original"), []byte("modified"))} {
		for _, packed := range [][]byte{db, testpack.Files{"member/snap/db": db, "member/wal/0.wal": {1}}.Tar(t)} {
			g.Expect(stage(t, noChecksum, file(t, packed), nil)).To(And(
				HaveField("Digest", fmt.Sprintf("%x", sha256.Sum256(db))),
				HaveField("Summary", "the snapshot's 2 keys under /registry, with no checksum to check them by")))
		}
	}

	wiped := bytes.Clone(db)
	clear(wiped[8192:])
	for _, spec := range []string{"{}", noChecksum} {
		for want, damaged := range map[string][]byte{
			"so it was altered":          bytes.ReplaceAll(snapshot, []byte("original"), []byte("modified")),
			"so it is truncated":         snapshot[:len(snapshot)-1],
			"it is truncated or damaged": snapshot[:len(snapshot)-sha256.Size-4096],
			"stop the member first":      wiped,
		} {
			g.Expect(stage(t, spec, file(t, damaged), nil)).Error().To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("--no-checksum")))))
		}
	}
	g.Expect(restore.ParseRequest(`{"from": "s3://a-bucket/db", "noChecksum": true}`)).To(HaveField("NoChecksum", true))
}

package restore_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testpack"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func object(apiVersion, kind, more string) string {
	return fmt.Sprintf(`{"apiVersion": %q, "kind": %q%s}`, apiVersion, kind, more)
}

// cluster returns a snapshot and the db file of an etcd that has the keys, in pairs with their values, after its first.
func cluster(t testing.TB, pairs ...string) (snapshot, db []byte) {
	g, dir := NewWithT(t), ""
	endpoint := testenv.Etcd(t, func(c *embed.Config) { dir = c.Dir })
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(client.Close()).To(Succeed()) }()
	pairs = append([]string{"/registry/namespaces/kube-system", object("v1", "Namespace", "")}, pairs...)
	for i := 0; i < len(pairs); i += 2 {
		g.Expect(client.Put(t.Context(), pairs[i], pairs[i+1])).Error().NotTo(HaveOccurred())
	}
	saved, err := client.SnapshotWithVersion(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	snapshot, err = io.ReadAll(saved.Snapshot)
	g.Expect(err).NotTo(HaveOccurred())
	db, err = os.ReadFile(filepath.Join(dir, "member", "snap", "db"))
	g.Expect(err).NotTo(HaveOccurred())
	return snapshot, db
}

func folder(t testing.TB, files testpack.Files) string {
	g, dir := NewWithT(t), t.TempDir()
	for name, data := range files {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), data, 0o600)).To(Succeed())
	}
	return dir
}

func file(t testing.TB, data []byte) string {
	return filepath.Join(folder(t, testpack.Files{"source": data}), "source")
}

// stage reads a source for a new plane. secrets has the user's, as NAME/KEY.
func stage(t testing.TB, spec, from string, secrets testpack.Files) (*record.Origin, error) {
	hcp := testshard.Spec(t, spec)
	source, _ := record.SourceOf(&hcp.Spec)
	source.From = from
	rec := record.New(record.Owner{}, &hcp.Spec, time.Now())
	rec.Restore = record.NewRestore(source, time.Now())
	job := restore.Job{Record: rec, Spec: &hcp.Spec, Dir: t.TempDir(), Step: func(string) {}}
	if err := job.Unlock(t.Context(), credentials.Dir(folder(t, secrets)), false); err != nil {
		return nil, err
	}
	report, err := job.Stage(t.Context())
	return report.Origin, err
}

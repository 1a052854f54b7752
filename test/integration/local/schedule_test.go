package local_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/bbolt"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

func (p *plane) list(below string) []archive.Listed {
	p.t.Helper()
	var listing archive.Listing
	p.Expect(json.Unmarshal([]byte(p.begin(p.untargeted("backup", "list", below, "-o", "json")).result()), &listing)).To(Succeed())
	return listing.Backups
}

func TestAScheduleKeepsItsLastGoodBackups(t *testing.T) {
	t.Parallel()
	s3, p := testenv.S3(t, testenv.S3Options{}), planeOf(t)
	// The failing store still lists and deletes, so nothing but the product's own care keeps old backups.
	var failing atomic.Bool
	endpoint, err := url.Parse(s3.Endpoint)
	p.Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(endpoint)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if failing.Load() && r.Method == http.MethodPut && path.Base(r.URL.Path) == archive.ManifestName {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	key, to := p.newKey(), strings.Replace(s3.URL("fleet"), s3.Endpoint, front.URL, 1)
	p.env = s3.Env()
	p.say(fmt.Sprintf(`backups: {schedule: "@every 10s", keep: 2, to: %q, recipients: [%s]}`, to, key.Recipient()))
	p.up()
	manual, taken := strings.TrimSpace(p.run("backup", "create")), []string{}
	p.Eventually(func() []string {
		if last := p.status().Backups.LastSuccess; last != nil && !sets.New(taken...).Has(last.URL) {
			taken = append(taken, last.URL)
		}
		return taken
	}).Should(HaveLen(3))
	whole := func() (urls []string) {
		for _, b := range p.list(to) {
			if b.Complete {
				urls = append(urls, b.URL)
			}
		}
		return urls
	}
	overdue := func() *metav1.Condition {
		return meta.FindStatusCondition(p.status().Conditions, v1alpha1.ConditionBackupOverdue)
	}

	t.Log("a failing store loses nothing")
	failing.Store(true)
	p.Eventually(p.status).Should(HaveField("Backups.LastFailure", Not(BeNil())))
	kept, last := whole(), p.status().Backups.LastSuccess
	p.Expect(kept).To(And(HaveLen(3), ContainElements(manual, last.URL), Not(ContainElement(taken[0]))))
	failed := p.status().Backups.LastFailure.Time
	p.Eventually(p.status).Should(HaveField("Backups.LastFailure.Time.Time", BeTemporally(">", failed.Time)))
	p.Eventually(overdue).Should(And(HaveField("Status", metav1.ConditionTrue), HaveField("Message", ContainSubstring("the last try failed"))))
	p.Expect(whole()).To(Equal(kept))
	p.Expect(p.text()).To(And(MatchRegexp(`Last backup: .* ago, `), ContainSubstring(last.URL), ContainSubstring("Backup overdue: ")))
	for _, url := range kept {
		p.Expect(p.begin(p.untargeted("backup", "verify", url, "--identity", key.file)).result()).To(HaveSuffix("is whole"))
	}

	failing.Store(false)
	p.Eventually(overdue).Should(HaveField("Status", metav1.ConditionFalse))
	p.Expect(p.status().Backups).To(And(HaveField("LastFailure", BeNil()), HaveField("LastSuccess.URL", Not(Equal(last.URL)))))
	p.Eventually(whole).Should(And(HaveLen(3), ContainElement(manual)))
}

// namesIn returns the last element of each key that a shard's part of a backup holds.
func (p *plane) namesIn(folder, shard string, key ageKey) sets.Set[string] {
	p.t.Helper()
	file := p.write(filepath.Join(p.t.TempDir(), "db"), p.unseal(p.read(filepath.Join(folder, "shard-"+shard+".db.zst.age")), key))
	names := sets.New[string]()
	p.Expect(dbfile.View(file, func(tx *bbolt.Tx) error {
		return dbfile.Live(p.ctx(), tx, func(key []byte) bool { return bytes.Contains(key, []byte("/default/")) }, func(e dbfile.Entry) error {
			names.Insert(path.Base(string(e.Key)))
			return nil
		})
	})).To(Succeed())
	return names
}

func TestAQuiescedPlanesBackupHasEveryWrite(t *testing.T) {
	t.Parallel()
	p := planeOf(t, shardOf("events", "", "events"), leasesShard)
	p.up()
	key, store, writers := p.newKey(), t.TempDir(), p.startWriters()
	p.say("quiesced: true")
	var url string
	for _, start := range []string{"warm", "cold"} {
		if start == "cold" {
			p.down()
		}
		p.Expect(p.run(upArgs...)).To(ContainSubstring("is quiesced"), start)
		p.Expect(p.running()).To(ConsistOf("supervisor", "etcd-0", "etcd-events-0", "etcd-leases-0"), start)
		p.Expect(p.status().Conditions).To(ContainElement(HaveField("Reason", v1alpha1.ReasonQuiesced)))
		url = p.backUp(key, store)
		for _, w := range writers {
			p.Expect(sets.New(w.acknowledged()...).Difference(p.namesIn(url, w.shard, key))).To(BeEmpty(), "shard %s after a %s start", w.shard, start)
		}
	}
	p.Expect(p.fails(key.restoreArgs(url)...)).To(ContainSubstring("remove spec.quiesced"))
	p.edit("  quiesced: true\n", "")
	p.up()
	writers.check("the plane serves again")
}

package local_test

import (
	"bytes"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// onAFullDisk lets a command write no file of over a MiB or two, which takes no privilege.
func onAFullDisk(cmd *exec.Cmd) *exec.Cmd {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 2048 && exec "$@"`, "sh"}, cmd.Args...)
	return cmd
}

// choke relays connections to S3, until 2 MiB have passed either way. It then holds them until cut,
// after which it refuses all, as a dead server does.
func (p *plane) choke(s3 *testenv.S3Server) (endpoint string, holding func() bool, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.Expect(err).NotTo(HaveOccurred())
	var passed atomic.Int64
	var ended atomic.Bool
	released := make(chan struct{})
	holding = func() bool { return passed.Load() > 2<<20 }
	cut = func() {
		if !ended.Swap(true) {
			_ = listener.Close()
			close(released)
		}
	}
	p.t.Cleanup(cut)
	relay := func(to, from net.Conn) {
		defer func() { _, _ = to.Close(), from.Close() }()
		for !holding() {
			n, err := io.CopyN(to, from, 64<<10)
			if passed.Add(n); err != nil {
				return
			}
		}
		<-released
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", strings.TrimPrefix(s3.Endpoint, "http://"))
			if err != nil {
				_ = client.Close()
				continue
			}
			go relay(server, client)
			go relay(client, server)
		}
	}()
	return "http://" + listener.Addr().String(), holding, cut
}

func TestFaultsHarmNeitherThePlaneNorOlderBackups(t *testing.T) {
	t.Parallel()
	s3 := testenv.S3(t, testenv.S3Options{})
	p := planeOf(t, shardOf("events", "", "events"))
	p.env = s3.Env()
	p.up()
	p.add("kept")
	key, store := p.newKey(), t.TempDir()
	small := p.backUp(key, store)
	p.seed(24)
	large := p.backUp(key, store)
	p.add("since")
	before, backups := p.condition(), p.digests(store)
	step := func(name string, do func(*plane)) {
		p.step(name, func(p *plane) {
			do(p)
			p.Expect(p.condition()).To(Equal(before))
			p.Expect(p.digests(store)).To(Equal(backups))
		})
	}
	// refused tries a restore in place and into a new plane, of which nothing may be left.
	refused := func(p *plane, from, why string, flags ...string) {
		p.t.Helper()
		p.Expect(p.fails(append([]string{"restore", "--yes", "--from", from}, flags...)...)).To(And(MatchRegexp(why), ContainSubstring("The plane is as it was")))
		q := planeOf(p.t)
		q.Expect(q.upFails(append([]string{"--restore", from}, flags...)...)).To(MatchRegexp(why))
		q.Expect(p.digests(filepath.Dir(q.dir))).To(BeEmpty())
	}

	const part = "shard-events.db.zst.age" // the last, so that the others have been unpacked
	rewrite := func(file string, change func([]byte) []byte) func(*plane, string) {
		return func(p *plane, folder string) {
			p.write(filepath.Join(folder, file), change(p.read(filepath.Join(folder, file))))
		}
	}
	remove := func(file string) func(*plane, string) {
		return func(p *plane, folder string) { p.Expect(os.Remove(filepath.Join(folder, file))).To(Succeed()) }
	}
	forge := func(change func(*archive.Manifest)) func(*plane, string) {
		return func(p *plane, folder string) { p.forge(folder, change) }
	}
	replace := func(from, to string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(from), []byte(to), 1) }
	}
	halve := func(data []byte) []byte { return data[:len(data)/2] }
	flip := func(data []byte) []byte { data[len(data)/2] ^= 1; return data }
	for _, c := range []struct {
		name   string
		damage func(p *plane, folder string)
		why    string
	}{
		{"a truncated part", rewrite(part, halve), part + " is damaged: it is truncated"},
		{"an altered part", rewrite(part, flip), part + " is damaged: .* altered"},
		{"altered keys", rewrite("keys.json.zst.age", flip), "keys.json.zst.age is damaged: .* altered"},
		{"a missing part", remove(part), part + " is missing"},
		{"an altered manifest", rewrite(archive.ManifestName, replace(`"demo"`, `"dome"`)), "manifest.json is damaged: .* altered"},
		{"a truncated manifest", rewrite(archive.ManifestName, halve), "manifest.json is damaged"},
		{"a missing manifest", remove(archive.ManifestName), "has no manifest.json"},
		{"a newer format", rewrite(archive.ManifestName, replace(`"format": 1`, `"format": 2`)), "has format 2 .* use a newer release"},
		{"a part above the folder", forge(func(m *archive.Manifest) { m.Shards[1].Snapshot.File = "../" + part }), "not a file in the backup's own folder"},
		{"a part at an absolute path", forge(func(m *archive.Manifest) { m.Shards[1].Snapshot.File = filepath.Join(small, part) }), "not a file in the backup's own folder"},
		{"a shard above the target", forge(func(m *archive.Manifest) { m.Shards[1].Name = "x/../../../../../escaped" }), "a name or a revision that no shard can"},
		{"a part larger than it says", forge(func(m *archive.Manifest) { m.Shards[1].Snapshot.OpenBytes = 512 }), "not of the size that the manifest gives"},
	} {
		step(c.name, func(p *plane) {
			folder := filepath.Join(p.t.TempDir(), "copy")
			p.Expect(os.CopyFS(folder, os.DirFS(small))).To(Succeed())
			c.damage(p, folder)
			refused(p, folder, c.why, "--identity", key.file)
			p.Expect(p.begin(p.untargeted("backup", "verify", folder, "--identity", key.file)).failure()).To(MatchRegexp(c.why))
		})
	}
	step("a wrong key", func(p *plane) { refused(p, small, "not one that it was encrypted to", "--identity", p.newKey().file) })
	step("no key", func(p *plane) { refused(p, small, "it is encrypted; give the age identity") })

	step("a damaged snapshot", func(p *plane) {
		whole, file := p.unseal(p.read(filepath.Join(small, "shard-default.db.zst.age")), key), filepath.Join(p.t.TempDir(), "snapshot.db")
		refused(p, p.write(file, halve(whole)), "it is truncated")
		refused(p, p.write(file, flip(whole)), "it was altered")
		refused(p, p.write(file, []byte("<html>Not found</html>")), "is not what `etcdctl snapshot save` writes")
		refused(p, p.write(file, nil), "is not what `etcdctl snapshot save` writes")
	})

	step("a full disk", func(p *plane) {
		p.Expect(p.begin(onAFullDisk(p.command(key.backupArgs(store)...))).failure()).To(ContainSubstring("file too large"))
		p.Expect(p.begin(onAFullDisk(p.command(key.restoreArgs(large)...))).failure()).To(And(ContainSubstring("file too large"), Not(ContainSubstring("damaged"))))
		q := planeOf(p.t)
		q.Expect(q.begin(onAFullDisk(q.command(append(upArgs, key.opening(large)...)...))).failure()).To(ContainSubstring("file too large"))
		q.Expect(q.digests(q.dir)).To(BeEmpty())
	})

	step("a store that dies", func(p *plane) {
		url := p.backUp(key, s3.URL("fleet"))
		older := p.stored(s3, "fleet/")
		upward, uploading, cutUpload := p.choke(s3)
		downward, downloading, cutDownload := p.choke(s3)
		backup := p.begin(p.command(key.backupArgs(strings.Replace(s3.URL("fleet"), s3.Endpoint, upward, 1))...))
		restore := p.begin(p.command(key.restoreArgs(strings.Replace(url, s3.Endpoint, downward, 1))...))
		p.Eventually(func() bool { return uploading() && downloading() }).Should(BeTrue())
		s3.Kill()
		cutUpload()
		cutDownload()
		p.Expect(backup.failure()).To(And(ContainSubstring("shard default"), ContainSubstring("connection")))
		p.Expect(restore.failure()).To(And(ContainSubstring("shard-default.db"), ContainSubstring("connection"), Not(ContainSubstring("damaged"))))
		p.Expect(s3.Restart()).To(Succeed())
		now := p.stored(s3, "fleet/")
		for name, data := range older {
			p.Expect(bytes.Equal(now[name], data)).To(BeTrue(), name)
		}
		p.Expect(p.list(s3.URL("fleet"))).To(ConsistOf(And(HaveField("URL", url), HaveField("Complete", true)), HaveField("Complete", false)))
	})

	p.step("more than a quota", func(p *plane) {
		const why = "shard maps would need .* of its quota of 16 MiB; raise the quota"
		p.Expect(p.etcd("default").Delete(p.ctx(), "/registry/configmaps/kube-public/seed-", clientv3.WithPrefix())).Error().NotTo(HaveOccurred())
		p.wantShards(shardOf("events", "", "events"), shardOf("maps", "quota: 16Mi", "configmaps"))
		p.up()
		before := p.condition()
		p.Expect(p.fails(key.restoreArgs(large)...)).To(MatchRegexp(why))
		p.Expect(p.condition()).To(Equal(before))
		q := planeOf(p.t, shardOf("maps", "quota: 16Mi", "configmaps"))
		q.Expect(q.upFails(key.opening(large)...)).To(MatchRegexp(why))
		q.Expect(q.digests(q.dir)).To(BeEmpty())
	})
}

package etcd

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

const (
	databaseFile = "snap/db"
	logFile      = "wal/*.wal"
)

// stopped is a shard of one member that has stored a key and ended in good order.
type stopped struct {
	*WithT
	t     *testing.T
	shard *testshard.Shard
	sound member.Disk
}

func newStopped(t *testing.T) stopped {
	s := stopped{WithT: NewWithT(t), t: t, shard: testshard.Formed(t, 1, v1alpha1.PersistentVolume)}
	s.Expect(put(t, s.shard, 0, "key")).To(Succeed())
	revision := s.shard.AwaitAllHealthy()[0].Revision
	s.shard.Stop(0)
	s.Expect(os.Truncate(s.path(logFile), 1<<20)).To(Succeed()) // the rest is preallocated
	s.sound = s.disk()
	s.Expect(s.sound).To(And(HaveField("HasData", true), HaveField("Revision", revision), HaveField("Index", BeNumerically(">", 1))))
	return s
}

func (s stopped) disk() member.Disk { return hold(s.t, s.shard, &member.Waiter{}, 0) }

func (s stopped) path(file string) string {
	paths, err := filepath.Glob(filepath.Join(s.shard.Members[0].DataDir(), "member", file))
	s.Expect(paths, err).To(HaveLen(1))
	return paths[0]
}

func (s stopped) read(file string) []byte {
	data, err := os.ReadFile(s.path(file))
	s.Expect(err).NotTo(HaveOccurred())
	return data
}

// with returns what the member says of its disk while a file is changed.
func (s stopped) with(file string, change func([]byte) []byte) member.Disk {
	sound := s.read(file)
	s.Expect(os.WriteFile(s.path(file), change(bytes.Clone(sound)), 0o600)).To(Succeed())
	defer func() { s.Expect(os.WriteFile(s.path(file), sound, 0o600)).To(Succeed()) }()
	return s.disk()
}

// records returns where each of the log's records begins, and where the entries do.
func (s stopped) records() (all, entries []int) {
	file, err := os.Open(s.path(logFile))
	s.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = file.Close() }()
	for decoder := wal.NewDecoder(fileutil.NewFileReader(file)); ; {
		var record walpb.Record
		offset := int(decoder.LastOffset())
		if err := decoder.Decode(&record); err != nil {
			s.Expect(err).To(MatchError(io.EOF))
			s.Expect(entries).NotTo(BeEmpty())
			return all, entries
		}
		if all = append(all, offset); record.GetType() == wal.EntryType {
			entries = append(entries, offset)
		}
	}
}

func garble(from int) func([]byte) []byte {
	return func(data []byte) []byte {
		for i := from; i < len(data); i++ {
			data[i] = byte(i * 31)
		}
		return data
	}
}

func erase(from int) func([]byte) []byte {
	return func(data []byte) []byte {
		clear(data[from:])
		return data
	}
}

func cut(size int) func([]byte) []byte { return func(data []byte) []byte { return data[:size] } }

var beDamaged = And(HaveField("HasData", false), HaveField("Damage", Not(BeEmpty())))

func TestDamagedDataIsToldFromSoundData(t *testing.T) {
	t.Parallel()
	s := newStopped(t)
	for i, damage := range []func([]byte) []byte{garble(0), garble(8192), cut(8192), cut(0)} {
		s.Expect(s.with(databaseFile, damage)).To(beDamaged, "damage %d", i)
	}
	records, _ := s.records()
	for _, offset := range records {
		s.Expect(s.with(logFile, garble(offset))).To(beDamaged, "from the length of the record at %d", offset)
		s.Expect(s.with(logFile, garble(offset+8))).To(beDamaged, "from the body of the record at %d", offset)
	}
}

func TestALogThatEndsBeforeItsDatabaseTakesNothingFromTheMembersRank(t *testing.T) {
	t.Parallel()
	s := newStopped(t)
	_, entries := s.records()
	for _, offset := range entries {
		for i, crash := range []func([]byte) []byte{erase(offset), erase(offset + 8), cut(offset + 12)} {
			s.Expect(s.with(logFile, crash)).To(And(HaveField("HasData", true), HaveField("Term", s.sound.Term), HaveField("Index", s.sound.Index)),
				"crash %d in the record at %d", i, offset)
		}
	}
}

func TestOnlyALogsLastSegmentMayBeTorn(t *testing.T) {
	t.Parallel()
	s := newStopped(t)
	_, entries := s.records()
	first := s.path(logFile)
	s.Expect(os.Truncate(first, int64(entries[len(entries)-1]+12))).To(Succeed())
	s.Expect(s.disk()).To(HaveField("HasData", true))
	s.Expect(os.WriteFile(filepath.Join(filepath.Dir(first), "0000000000000001-00000000000000ff.wal"), make([]byte, 4096), 0o600)).To(Succeed())
	s.Expect(s.disk()).To(beDamaged)
}

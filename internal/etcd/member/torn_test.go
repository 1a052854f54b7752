package member

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"
)

func TestASoundLogOfSeveralSegmentsHasNoTear(t *testing.T) {
	g, dir := NewWithT(t), filepath.Join(t.TempDir(), "wal")
	defer func(size int64) { wal.SegmentSizeBytes = size }(wal.SegmentSizeBytes)
	wal.SegmentSizeBytes = 4096
	log, err := wal.Create(quiet, dir, []byte("metadata"))
	g.Expect(err).NotTo(HaveOccurred())
	for i := range uint64(20) {
		entry := &raftpb.Entry{Term: new(uint64(1)), Index: new(i + 1), Data: make([]byte, 1000+i)}
		g.Expect(log.Save(&raftpb.HardState{Term: entry.Term, Commit: entry.Index}, []*raftpb.Entry{entry})).To(Succeed())
		g.Expect(checkTears(dir)).To(Succeed(), "after entry %d", i+1)
	}
	g.Expect(log.Close()).To(Succeed())
	segments, err := filepath.Glob(filepath.Join(dir, "*.wal"))
	g.Expect(len(segments), err).To(BeNumerically(">", 2))
}

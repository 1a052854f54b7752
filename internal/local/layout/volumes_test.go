package layout

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

func TestWhichVolumesAreKept(t *testing.T) {
	const disk, memory = v1alpha1.PersistentVolume, v1alpha1.EmptyDir
	for _, c := range []struct {
		name           string
		built, desired v1alpha1.StorageType
		replicas       int32
		data, unused   string
		startsEmpty    bool
	}{
		{"in memory", memory, memory, 3, "emptydirs/etcd-0 emptydirs/etcd-1", "", true},
		{"yet to leave memory", memory, disk, 1, "emptydirs/etcd-0", "", true},
		{"yet to leave the disk", disk, memory, 1, "volumes/etcd-0", "", false},
		{"a lost volume is no reason to start empty", disk, memory, 1, "", "", false},
		{"half-way to memory", memory, memory, 3, "volumes/etcd-0 emptydirs/etcd-1 emptydirs/etcd-2", "", false},
		{"on the way to the disk", disk, disk, 3, "emptydirs/etcd-0 emptydirs/etcd-1", "", false},
		{"sent back before any reached the disk", disk, memory, 3, "emptydirs/etcd-0", "", true},
		{"shrunk", disk, disk, 1, "volumes/etcd-0 volumes/etcd-1 emptydirs/etcd-2", "volumes/etcd-1 emptydirs/etcd-2", false},
		{"half deleted", memory, memory, 1, "emptydirs/etcd-0 volumes/etcd-0.discarded", "volumes/etcd-0.discarded", true},
		{"another shard's", disk, disk, 1, "volumes/etcd-0 volumes/etcd-events-1", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, dir := NewWithT(t), Dir(t.TempDir())
			paths := func(list string) (all []string) {
				for name := range strings.FieldsSeq(list) {
					all = append(all, dir.path(name))
				}
				return all
			}
			for _, volume := range paths(c.data) {
				g.Expect(os.MkdirAll(filepath.Join(volume, "data", "member", "wal", "0.wal"), 0o700)).To(Succeed())
			}
			s := shard.Shard{Name: shard.Default, Replicas: c.replicas, Storage: shard.Storage{Type: c.built}}
			desired := s
			desired.Storage.Type = c.desired
			p := &Plane{Plane: &plane.Plane{DesiredShards: []record.Desired{{Shard: desired}}}, Dir: dir}

			g.Expect(p.StartsEmpty(s)).To(Equal(c.startsEmpty))
			g.Expect(dir.UnusedVolumes(s)).To(ConsistOf(paths(c.unused)))
			copies := dir.Copies(s)
			g.Expect(Discard(dir.UnusedVolumes(s)...)).To(Succeed())
			g.Expect(dir.UnusedVolumes(s)).To(BeEmpty())
			g.Expect(dir.Copies(s)).To(Equal(copies))
		})
	}
}

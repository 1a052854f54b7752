package resize_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/shard"
)

func formed(replicas int) (record.Shard, record.Desired) {
	built := record.Shard{
		Phase: record.Formed, Replicas: int32(replicas), QuotaBytes: 2 << 30,
		Storage: record.Storage{Type: v1alpha1.PersistentVolume, Bytes: 8 << 30},
	}
	return built, record.Desired{Shard: built.Built()}
}

func given(c testshard.Case) (record.Shard, record.Desired, resize.Observation) {
	built, desired := formed(len(c.Flags))
	observed := resize.Observation{State: c.State}
	for _, flag := range c.Flags[0] {
		switch flag {
		case '1', '3':
			desired.Replicas = flag - '0'
		case 's':
			built.ShrinkingSince = time.Now()
		case 'h':
			desired.Partition = 1
		case 'e':
			built.Storage.Type = v1alpha1.EmptyDir
		case 'm':
			desired.Storage.Type = v1alpha1.EmptyDir
		case 'q':
			desired.QuotaBytes = 1 << 30
		case 'f':
			observed.State[0].DBSize = 1000 << 20
		}
	}
	has := func(flag string) bool { return strings.Contains(c.Flags[0], flag) }
	observed.FirstMustMove, observed.FirstMustRestart, observed.FirstInMemory, observed.OtherMissing = has("v"), has("r"), has("i"), has("x")
	observed.Leftovers = has("o")
	return built, desired, observed
}

func TestNext(t *testing.T) {
	for _, c := range testshard.Cases(t, "testdata/next.txt") {
		t.Run(c.Name, func(t *testing.T) {
			NewWithT(t).Expect(cmp.Or(resize.Next(given(c)).String(), "done")).To(Equal(c.Want), "%v", c.Flags)
		})
	}
}

func TestFollow(t *testing.T) {
	g := NewWithT(t)
	built, desired := formed(1)
	desired.Replicas, desired.QuotaBytes, desired.Storage = 3, 4<<30, shard.Storage{Type: v1alpha1.PersistentVolume, Size: resource.MustParse("16Gi"), ClassName: new("fast")}
	resize.Follow(&built, desired)
	g.Expect(built).To(And(HaveField("Storage", record.StorageOf(desired.Shard)), HaveField("QuotaBytes", desired.QuotaBytes), HaveField("Replicas", int32(1))))

	before := built
	desired.QuotaBytes, desired.Storage.Size = 1<<30, resource.MustParse("4Gi")
	resize.Follow(&built, desired)
	g.Expect(built).To(Equal(before), "a smaller volume must not come before its quota")
	resize.Step{Action: resize.LowerQuota}.Take(&built, desired, time.Now())
	g.Expect(built.Storage.Bytes).To(BeEquivalentTo(4 << 30))

	desired.Storage.Type, desired.Storage.ClassName = v1alpha1.EmptyDir, nil
	resize.Follow(&built, desired)
	g.Expect(built.Storage).To(Equal(record.Storage{Type: v1alpha1.PersistentVolume, Bytes: 4 << 30, Class: new("fast")}), "its only member would restart empty")
	built.Phase = record.Founding
	resize.Follow(&built, desired)
	g.Expect(built.Storage.Type).To(Equal(v1alpha1.EmptyDir))
}

func TestRevive(t *testing.T) {
	g := NewWithT(t)
	revived := func(wanted v1alpha1.StorageType, hasClaims bool) record.Shard {
		built, desired := formed(3)
		built.Storage.Type, built.ShrinkingSince, desired.Storage.Type, desired.Replicas = v1alpha1.EmptyDir, time.Now(), wanted, 1
		resize.Revive(&built, desired, hasClaims, record.Incarnation{Token: "next"})
		return built
	}
	anew := And(HaveField("Phase", record.Founding), HaveField("Incarnation.Token", "next"), HaveField("Replicas", int32(1)), HaveField("Shrinking()", false))
	g.Expect(revived(v1alpha1.EmptyDir, true)).To(anew)
	g.Expect(revived(v1alpha1.PersistentVolume, false)).To(anew)
	g.Expect(revived(v1alpha1.PersistentVolume, true)).To(And(HaveField("Phase", record.Formed), HaveField("Storage.Type", v1alpha1.PersistentVolume)))
}

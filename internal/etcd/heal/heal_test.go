package heal

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestNext(t *testing.T) {
	for _, c := range testshard.Cases(t, "testdata/next.txt") {
		t.Run(c.Name, func(t *testing.T) {
			NewWithT(t).Expect(Next(observationOf(c.Flags...)).String()).To(Equal(c.Want), "%v", c.Flags)
		})
	}
}

func TestALostQuorumNamesTheSurvivorAndTheWayOut(t *testing.T) {
	s := observationOf("De", "Q", "Dx")
	s.State[1].Revision, s.Target = 1234, "demo -n tenant"
	NewWithT(t).Expect(Next(s).Message).To(Equal("m0 is empty; m2 is damaged, as it is torn; nothing has been changed; the survivor is m1, at revision 1234; " +
		"if the others do not come back, `shardplane recover demo -n tenant --shard s` rebuilds the shard from it, and loses any write that only they had"))
}

func TestTheNewestLogWinsUnlessAMemberIsNamed(t *testing.T) {
	g, s := NewWithT(t), observationOf("DwhC", "Dw", "Dw")
	s.Processes[0].Disk.Term, s.Processes[0].Disk.Index = 2, 90
	s.Processes[1].Disk.Term, s.Processes[1].Disk.Index = 3, 80
	s.Processes[2].Disk.Term, s.Processes[2].Disk.Revision = 3, 5e9
	g.Expect(Next(s).Record.Rebuild.Order).To(And(
		HaveField("Founder", "m1"), HaveField("Source", "m1"), HaveField("Incarnation.StartRevision", int64(6e9))))
	s.Built.Rebuild.From = "m0"
	g.Expect(Next(s).Record.Rebuild.Order.Source).To(Equal("m0"))
	s.Built.Rebuild.From = v1alpha1.RecoverEmpty
	g.Expect(Next(s).Record.Rebuild.Order).To(And(HaveField("Founder", "m0"), HaveField("Source", "")))
}

func TestARequestThatCannotBeMetIsAnswered(t *testing.T) {
	for answer, c := range map[string]struct {
		request string
		flags   []string
	}{
		"it has a quorum":          {"newest/1", []string{"L", "-", "De"}},
		`it has no member "m9"`:    {"m9/1", []string{"Q", "De", "De"}},
		"name the member to trust": {"newest", []string{"Lv", "D", "oa"}},
	} {
		s := observationOf(c.flags...)
		s.Request = c.request
		NewWithT(t).Expect(Next(s).Record).To(And(
			HaveField("Phase", record.Formed), HaveField("Recover.Phase", v1alpha1.RequestFailed), HaveField("Recover.Message", ContainSubstring(answer))))
	}
}

func TestOnlyMembersThatStartedOnDataAreCompared(t *testing.T) {
	for name, c := range map[string]struct {
		restore   *record.Restore
		restarted bool
		want      Action
	}{
		"founded empty":         {want: None},
		"founded from a backup": {restore: &record.Restore{ID: "r"}, want: Compare},
		"restarted since":       {restarted: true, want: Compare},
	} {
		t.Run(name, func(t *testing.T) {
			g, seen, healer := NewWithT(t), observationOf("Ly", "y", "y"), &Healer{}
			shard := Shard{Name: "s", Record: &record.Record{Restore: c.restore}}
			shard.Record.Shards = []record.Shard{{Name: "s", Phase: record.Founding, Replicas: 3}}
			healer.Observe(shard, seen.Processes, seen.State, seen.Now)

			shard.Record.Shards[0].Phase = record.Formed
			if c.restarted {
				seen.Processes[1].Instance = "another"
			}
			s := healer.Observe(shard, seen.Processes, seen.State, seen.Now)
			s.Identity = record.Identity{}
			g.Expect(Next(s).Action).To(Equal(c.want))
			g.Expect(s.AwaitsComparison()).To(Equal(c.want == Compare))
		})
	}
}

func observationOf(words ...string) Observation {
	now := time.Now()
	has := func(flag string) bool { return strings.Contains(words[0], flag) }
	s := Observation{
		Now: now, DownSince: now.Add(-5 * time.Second), Policy: Policy{ReplaceAfter: 10 * time.Minute, RebuildAlone: has("k")},
		Built: record.Shard{Name: "s", Phase: record.Formed, Replicas: int32(len(words))},
		State: testshard.StateOf(words), Queued: has("q"), Compared: has("v"), Reclaimed: has("z"),
	}
	var alarms []etcdcluster.Alarm
	for i, word := range words {
		s.Processes = append(s.Processes, processOf(word, now, has("m"), has("h")))
		m := &s.State[i]
		m.ID, m.Identity, m.Quota = uint64(i+1), &record.Identity{}, 100
		for flag, kind := range map[string]pb.AlarmType{"a": pb.AlarmType_CORRUPT, "u": pb.AlarmType_NOSPACE} {
			if strings.Contains(word, flag) {
				alarms = append(alarms, etcdcluster.Alarm{Kind: kind, Member: m.ID})
			}
		}
		m.LacksCompactionKey = has("j")
		m.DBSize = int64(100*strings.Count(word, "u") + 80*strings.Count(word, "p"))
		if s.Compared && m.Quorate {
			if s.Hashes == nil {
				s.Hashes = map[string]uint32{}
			}
			s.Hashes[m.Name] = uint32(strings.Count(word, "o"))
		}
	}
	s.State[0].Alarms = alarms
	for i := range s.State {
		s.State[i].Healthy = s.State[i].Quorate && len(s.State.Alarms(pb.AlarmType_CORRUPT)) == 0
	}
	if has("m") {
		s.Built.Storage.Type = v1alpha1.EmptyDir
	}
	if has("t") {
		s.DownSince = now.Add(-time.Hour)
	}
	if has("r") {
		s.Request = v1alpha1.RecoverFromNewest
	}
	if has("i") {
		s.Built.Replacing = record.Replacement{Member: "m2", ID: 3, Since: now, Stranded: s.Processes[2].Stranded != ""}
	}
	if has("h") {
		s.Built.Halt(record.Requested, v1alpha1.RecoverFromNewest, now)
	}
	if has("b") {
		s.Built.Rebuild.Cause = record.Restored
	}
	if has("I") {
		s.Built.Rebuild.Cause = record.Interrupted
	}
	if has("R") {
		s.SurvivorSince = now
	}
	if has("E") {
		s.Built.Kinds = []string{"events"}
	}
	if has("W") {
		s.Built.Controllers = record.ControllersStopping
	}
	if has("C") {
		s.Built.Controllers, s.RebuiltSince = record.ControllersStopped, s.DownSince
	}
	return s
}

func processOf(word string, now time.Time, inMemory, halted bool) Process {
	has := func(flag string) bool { return strings.Contains(word, flag) }
	p := Process{Started: true, Since: now.Add(-time.Hour), Volatile: inMemory, Crashing: has("c"), Disk: &member.Disk{FreeBytes: 1 << 30}}
	if strings.ContainsAny(word, "ewx") {
		p.Started, p.Disk.Ticket, p.Disk.Held, p.Disk.Halted, p.Disk.HasData = false, "ticket", true, halted, has("w")
	}
	p.Started, p.Claimed = p.Started && !has("n"), has("l")
	switch p.Adrift = !has("n"); {
	case has("x"):
		p.Disk.Damage = "it is torn"
	case has("s"):
		p.Stranded, p.StrandedSince = "is stranded", now.Add(-time.Minute)
	case has("S"):
		p.Stranded, p.StrandedSince = "is stranded", now.Add(-time.Hour)
	case has("f"):
		p.Disk.FreeBytes = 1 << 20
	case has("y"):
		p.Since = now
	}
	return p
}

func TestAFounderThatCannotStartDoesNotKeepTheControllersDown(t *testing.T) {
	for name, flags := range map[string]string{"lacks room": "DwC", "keeps crashing": "DcC", "is stranded": "DsC"} {
		g, s := NewWithT(t), observationOf(flags)
		s.Built.Phase = record.Rebuilding
		s.Built.Rebuild.Order = record.Order{Founder: "m0", Source: "m0", Ticket: "ticket", Incarnation: record.Incarnation{Since: s.Now}}
		g.Expect(Next(s).Action).To(Equal(None), name)
		s.Now = s.Now.Add(founderPatience + time.Second)
		g.Expect(Next(s)).To(And(
			HaveField("Action", Update), HaveField("Record.Phase", record.Rebuilding), HaveField("Record.Controllers", BeEmpty())), name)
	}
}

func TestARefusalDoesNotHideTheFault(t *testing.T) {
	NewWithT(t).Expect(Next(observationOf("DSr"))).To(And(
		HaveField("Record.Recover.Phase", v1alpha1.RequestFailed), HaveField("Reason", QuorumLost), HaveField("Message", ContainSubstring("out of reach"))))
}

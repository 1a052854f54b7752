package record_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/record"
)

const older, newer = "v1.33.4", "v1.34.3"

func TestEachPartIsUpgradedInItsTurn(t *testing.T) {
	g, rec := NewWithT(t), &record.Record{Version: older}
	rec.FollowVersion(newer)
	for _, turn := range []struct {
		want          record.Versions
		others, ready record.UpgradeObservation
	}{
		{record.Versions{APIServers: newer, Controllers: older, AddOns: older}, record.UpgradeObservation{Started: true, Controllers: true, AddOns: true}, record.UpgradeObservation{APIServers: true}},
		{record.Versions{APIServers: newer, Controllers: newer, AddOns: older}, record.UpgradeObservation{APIServers: true, AddOns: true}, record.UpgradeObservation{Controllers: true}},
		{record.Versions{APIServers: newer, Controllers: newer, AddOns: newer}, record.UpgradeObservation{APIServers: true, Controllers: true}, record.UpgradeObservation{AddOns: true}},
	} {
		rec.AdvanceUpgrade(turn.others)
		g.Expect(rec.Versions()).To(Equal(turn.want))
		g.Expect(rec.Upgrading()).To(BeTrue())
		rec.AdvanceUpgrade(turn.ready)
	}
	g.Expect(rec).To(Equal(&record.Record{Version: newer}))
}

func TestATargetCanBeCorrectedUntilItHasRun(t *testing.T) {
	g, rec := NewWithT(t), &record.Record{Version: older}
	rec.FollowVersion("v1.34.30")
	rec.FollowVersion(older)
	g.Expect(rec).To(Equal(&record.Record{Version: older}))

	rec.FollowVersion("v1.34.30")
	rec.FollowVersion(newer)
	rec.AdvanceUpgrade(record.UpgradeObservation{Started: true})
	g.Expect(rec.Version).To(Equal(newer))

	rec.FollowVersion("v1.35.0")
	g.Expect(rec.Upgrade.To).To(Equal(newer), "the controllers would be two minors behind")
}

func TestAnUpgradeWaitsForAMoveOrARestore(t *testing.T) {
	for _, rec := range []*record.Record{{Version: older, Move: &record.Move{}}, {Version: older, Restore: &record.Restore{}}} {
		rec.FollowVersion(newer)
		NewWithT(t).Expect(rec.Versions().APIServers).To(Equal(older))
	}
}

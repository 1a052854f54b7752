package local

import (
	"cmp"
	"fmt"

	"github.com/shardplane/shardplane/internal/plane"
)

// versionToRun is the one whose programs a supervisor of the plane is given.
func versionToRun(p *plane.Plane) string {
	return cmp.Or(p.Spec.Version, p.Record.Versions().APIServers)
}

// checkUpgrade refuses one that would have to wait, because a supervisor has the programs of only one version.
func checkUpgrade(p *plane.Plane) error {
	rec := p.Record.Copy()
	if rec.FollowVersion(p.Spec.Version); rec.Versions().APIServers != versionToRun(p) {
		return fmt.Errorf("spec.version: another upgrade, a move or a restore has yet to end; run %s with %s first",
			p.Target.Command("local up", "-f", "FILE"), rec.Versions().APIServers)
	}
	return nil
}

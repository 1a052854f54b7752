package status

import (
	"fmt"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

var upgraded = map[v1alpha1.UpgradePhase]string{
	v1alpha1.UpgradeAPIServers:  "kube-apiserver",
	v1alpha1.UpgradeControllers: "the controllers",
	v1alpha1.UpgradeAddOns:      "the add-ons",
}

// DescribeUpgrade says whose turn it is.
func DescribeUpgrade(u v1alpha1.UpgradeStatus) string {
	return fmt.Sprintf("upgrading %s from %s to %s", upgraded[u.Phase], u.From, u.To)
}

package operator

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/internal/plane"
)

// CheckPodSettings lists the pod settings of hcp that the operator would refuse. The rest of the spec need not be valid.
func CheckPodSettings(hcp *v1alpha1.HostedControlPlane) field.ErrorList {
	return components.CheckSettings(plane.Draft(hcp))
}

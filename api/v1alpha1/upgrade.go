package v1alpha1

// UpgradeStatus says how far the plane has come on its way to another Kubernetes version.
type UpgradeStatus struct {
	// From is the version that it had.
	From string `json:"from"`

	// To is the version that it gets.
	To string `json:"to"`

	// Phase names the part that is being upgraded.
	Phase UpgradePhase `json:"phase"`
}

// UpgradePhase is the turn of one part of the plane.
// +kubebuilder:validation:Enum=APIServers;Controllers;AddOns
type UpgradePhase string

// The phases of an upgrade, in order.
const (
	UpgradeAPIServers  UpgradePhase = "APIServers"
	UpgradeControllers UpgradePhase = "Controllers"
	UpgradeAddOns      UpgradePhase = "AddOns"
)

package kubestore

// PlaneLabel gives a component's objects and pods the name of their HostedControlPlane.
const PlaneLabel = "shardplane.io/plane"

# The test adds the exposure and the networks, which depend on the cluster's addresses.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: workers}
spec:
  version: v1.33.4
  controllerAvailabilityPolicy: SingleReplica
  addOns:
    kubeProxy:
      # The table's size is shared with the host.
      flags: {conntrack-max-per-core: "0"}
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 1Gi}}

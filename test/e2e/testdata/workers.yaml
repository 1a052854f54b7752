# The test adds the exposure and the networks, which depend on the cluster's addresses.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: workers}
spec:
  version: v1.33.4
  controllerAvailabilityPolicy: SingleReplica
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 1Gi}}

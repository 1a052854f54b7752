apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: small
spec:
  controllerAvailabilityPolicy: SingleReplica
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 2Gi}}

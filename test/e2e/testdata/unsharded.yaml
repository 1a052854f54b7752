apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: unsharded
spec:
  controllerAvailabilityPolicy: HighlyAvailable
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 2Gi}}

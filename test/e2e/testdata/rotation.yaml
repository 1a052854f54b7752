apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: rotation}
spec:
  controllerAvailabilityPolicy: HighlyAvailable
  deletionPolicy: Delete
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 2Gi}}
      shards:
      - name: leases
        resources: [{apiGroup: coordination.k8s.io, resource: leases}]
        replicas: 3

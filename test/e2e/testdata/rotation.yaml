apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: rotation}
spec:
  controllerAvailabilityPolicy: HighlyAvailable
  deletionPolicy: Delete
  # Three nodes share this machine's cores, and apiservers start while members restart. With
  # less than an apiserver's share, a member misses heartbeats.
  components:
    etcd:
      resources: {requests: {cpu: 500m, memory: 256Mi}}
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 2Gi}}
      shards:
      - name: leases
        resources: [{apiGroup: coordination.k8s.io, resource: leases}]
        replicas: 3

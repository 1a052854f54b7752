apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: at-rest}
spec:
  controllerAvailabilityPolicy: SingleReplica
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 1Gi}}
      shards:
      - name: leases
        resources: [{apiGroup: coordination.k8s.io, resource: leases}]
        replicas: 3
        storage: {type: EmptyDir}

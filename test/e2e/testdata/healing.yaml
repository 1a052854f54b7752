apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: healing}
spec:
  controllerAvailabilityPolicy: SingleReplica
  healing: {replaceAfter: 20s}
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 1Gi}}
      # Only these members may run on the node that the tests cut off.
      shards:
      - name: leases
        resources: [{apiGroup: coordination.k8s.io, resource: leases}]
        replicas: 3
        quota: 32Mi
        scheduling: &doomed {tolerations: [{key: e2e/doomed, operator: Exists}]}
      - name: events
        resources: [{apiGroup: "", resource: events}]
        replicas: 1
        storage: {type: EmptyDir}
        scheduling: *doomed
      - name: maps
        resources: [{apiGroup: "", resource: configmaps}]
        replicas: 3
        storage: {type: EmptyDir, allowDataLoss: true}
        scheduling: *doomed

apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: single}
spec:
  controllerAvailabilityPolicy: SingleReplica
  healing: {replaceAfter: 10s, onQuorumLoss: Rebuild}
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 1Gi}}
      shards:
      - name: leases
        resources: [{apiGroup: coordination.k8s.io, resource: leases}]
        replicas: 1
        scheduling: {tolerations: [{key: e2e/doomed, operator: Exists}]}
      - name: events
        resources: [{apiGroup: "", resource: events}]
        replicas: 1
        storage: {type: EmptyDir}
      - name: maps
        resources: [{apiGroup: "", resource: configmaps}]
        replicas: 1
        storage: {type: EmptyDir, allowDataLoss: true}

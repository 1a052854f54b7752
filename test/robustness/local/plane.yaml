# One shard of each sort. Leases are in memory, so that after a cold start the controllers need not
# wait for their own to expire.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: robustness
  namespace: robustness
spec:
  version: v1.34.3
  controllerAvailabilityPolicy: HighlyAvailable
  etcd:
    managementType: Managed
    managed:
      quota: 32Mi
      storage:
        type: PersistentVolume
      shards:
      - name: memory
        resources:
        - {apiGroup: coordination.k8s.io, resource: leases}
        - {apiGroup: "", resource: podtemplates}
        replicas: 3
        quota: 32Mi
        storage:
          type: EmptyDir
          allowDataLoss: true
      - name: events
        resources:
        - {apiGroup: "", resource: events}
        replicas: 1
        quota: 32Mi
        storage:
          type: EmptyDir

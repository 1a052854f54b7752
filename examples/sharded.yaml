# Events in memory, Leases on three members of their own, everything else in the default shard.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: demo
  namespace: demo
spec:
  version: v1.34.3
  controllerAvailabilityPolicy: SingleReplica
  networking:
    serviceNetwork:
    - cidr: 10.96.0.0/16
  etcd:
    managementType: Managed
    managed:
      storage:
        type: PersistentVolume
        persistentVolume:
          size: 8Gi
      shards:
      - name: events
        resources:
        - {apiGroup: "", resource: events}
        replicas: 1
        storage:
          type: EmptyDir
      - name: leases
        resources:
        - {apiGroup: coordination.k8s.io, resource: leases}
        replicas: 3
        quota: 512Mi

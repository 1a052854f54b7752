# Quotas are given, so that a larger volume changes no pod template.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: day-two
spec:
  controllerAvailabilityPolicy: SingleReplica
  etcd:
    managementType: Managed
    managed:
      quota: 128Mi
      storage:
        type: PersistentVolume
        persistentVolume: {size: 1Gi, storageClassName: expandable}
      shards:
      - name: leases
        resources: [{apiGroup: coordination.k8s.io, resource: leases}]
        replicas: 3
        quota: 128Mi
        storage:
          type: PersistentVolume
          persistentVolume: {storageClassName: local}

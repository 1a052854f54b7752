# Tekton's custom resources get a shard of their own, beside those for Events and Leases.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: demo
  namespace: demo
spec:
  version: v1.34.3
  controllerAvailabilityPolicy: SingleReplica
  etcd:
    managementType: Managed
    managed:
      storage:
        type: PersistentVolume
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
      - name: pipelines
        resources:
        - {apiGroup: tekton.dev, resource: "*"}
        replicas: 1
        storage:
          size: 20Gi

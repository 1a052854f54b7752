# A HyperShift manifest, as the CLI reads it. Its spec.etcd also pastes into a HostedControlPlane of ours.
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata:
  name: from-hypershift
  namespace: clusters
spec:
  controllerAvailabilityPolicy: SingleReplica
  platform:
    type: None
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
        - {apiGroup: events.k8s.io, resource: events}
        replicas: 1
        storage:
          type: EmptyDir

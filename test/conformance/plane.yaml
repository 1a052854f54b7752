# The kinds that the tests use most are spread over four shards, on volumes and in memory.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: conformance}
spec:
  controllerAvailabilityPolicy: SingleReplica
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 2Gi}}
      shards:
      - name: events
        replicas: 1
        resources: [{apiGroup: "", resource: events}]
        storage: {type: EmptyDir}
      - name: workloads
        replicas: 1
        resources:
        - {apiGroup: "", resource: pods}
        - {apiGroup: "", resource: services}
        - {apiGroup: apps, resource: replicasets}
        - {apiGroup: batch, resource: jobs}
        - {apiGroup: coordination.k8s.io, resource: leases}
      - name: settings
        replicas: 1
        resources:
        - {apiGroup: "", resource: configmaps}
        - {apiGroup: "", resource: secrets}
        - {apiGroup: "", resource: podtemplates}

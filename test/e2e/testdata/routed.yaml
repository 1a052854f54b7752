apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: routed}
spec:
  controllerAvailabilityPolicy: HighlyAvailable
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 1Gi}}
      shards:
      - name: custom
        resources: [{apiGroup: example.com, resource: "*"}]
        replicas: 1
      - name: events
        resources: [{apiGroup: "", resource: events}]
        replicas: 1
        storage: {type: EmptyDir}

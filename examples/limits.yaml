# A plane for a namespace whose ResourceQuota asks every container for limits.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: limited
spec:
  controllerAvailabilityPolicy: SingleReplica
  components:
    etcd:
      resources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {cpu: "2", memory: 2Gi}
      # `resources` is for the main container, so the others need a patch.
      patches:
      - strategicMerge:
          spec:
            initContainers:
            - {name: prepare-member, resources: {limits: {cpu: "1", memory: 1Gi}}}
            containers:
            - {name: etcd-defrag, resources: {limits: {cpu: "1", memory: 256Mi}}}
    kubeAPIServer:
      resources:
        requests: {cpu: 200m, memory: 512Mi}
        limits: {cpu: "2", memory: 2Gi}
      patches:
      - strategicMerge:
          spec:
            initContainers:
            - {name: wait-for-etcd, resources: {limits: {cpu: "1", memory: 256Mi}}}
    kubeControllerManager: &small
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {cpu: "1", memory: 512Mi}
    kubeScheduler: *small
    konnectivityServer: *small
    relay: *small
    backup: *small
    restore: *small
    mover: *small

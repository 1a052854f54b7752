# The test fills in the namespace, the version and the exposure's host.
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: RackCluster
metadata: {name: first, namespace: NAMESPACE}
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: ShardplaneControlPlane
metadata: {name: first, namespace: NAMESPACE}
spec:
  version: VERSION
  plane:
    controllerAvailabilityPolicy: SingleReplica
    exposure: {type: NodePort, host: "HOST"}
    addOns: {kubeProxy: {flags: {conntrack-max-per-core: "0"}}}
    etcd:
      managementType: Managed
      managed:
        storage: {type: PersistentVolume, persistentVolume: {size: 1Gi}}
        shards:
        - {name: events, replicas: 1, resources: [{apiGroup: "", resource: events}]}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: first, namespace: NAMESPACE}
spec:
  clusterNetwork: {pods: {cidrBlocks: [10.244.0.0/16]}}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: RackCluster, name: first}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: ShardplaneControlPlane, name: first}

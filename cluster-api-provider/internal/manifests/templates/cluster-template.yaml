# A Cluster with a sharded control plane. Add its infrastructureRef, and MachineDeployments, from your infrastructure provider.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  clusterNetwork:
    pods: {cidrBlocks: ["${POD_CIDR:=10.244.0.0/16}"]}
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: ShardplaneControlPlane
    name: ${CLUSTER_NAME}
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: ShardplaneControlPlane
metadata:
  name: ${CLUSTER_NAME}
spec:
  version: ${KUBERNETES_VERSION}
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  plane:
    exposure:
      type: ${SHARDPLANE_EXPOSURE:=LoadBalancer}
    etcd:
      managementType: Managed
      managed:
        shards:
        - name: events
          replicas: 3
          resources: [{apiGroup: "", resource: events}]
        - name: leases
          replicas: 3
          resources: [{apiGroup: coordination.k8s.io, resource: leases}]

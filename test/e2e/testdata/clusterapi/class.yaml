apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: RackClusterTemplate
metadata: {name: hosted, namespace: NAMESPACE}
spec:
  template: {spec: {rack: one}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: ShardplaneControlPlaneTemplate
metadata: {name: hosted, namespace: NAMESPACE}
spec:
  template:
    spec:
      plane:
        controllerAvailabilityPolicy: SingleReplica
        deletionPolicy: Delete
        exposure: {type: ClusterIP}
        etcd:
          managementType: Managed
          managed:
            storage: {type: PersistentVolume, persistentVolume: {size: 1Gi}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: hosted, namespace: NAMESPACE}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1, kind: RackClusterTemplate, name: hosted}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1alpha1, kind: ShardplaneControlPlaneTemplate, name: hosted}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: second, namespace: NAMESPACE}
spec:
  topology:
    classRef: {name: hosted}
    version: VERSION
    controlPlane: {replicas: 1}

apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: RackMachine
metadata: {name: worker, namespace: NAMESPACE}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
metadata: {name: worker, namespace: NAMESPACE}
spec:
  joinConfiguration:
    nodeRegistration:
      kubeletExtraArgs: [{name: provider-id, value: "rack://worker"}]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: worker, namespace: NAMESPACE}
spec:
  clusterName: first
  version: VERSION
  bootstrap:
    configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfig, name: worker}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: RackMachine, name: worker}

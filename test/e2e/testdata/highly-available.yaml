apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: highly-available
spec:
  configuration:
    apiServer:
      tlsSecurityProfile: {type: Modern, modern: {}}
  networking:
    serviceNetwork: [{cidr: "fd00:10:96::/112"}]
  etcd:
    managementType: Managed
    keyPrefix: kubernetes.io
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 1Gi}}
      shards:
      - name: a-name-of-forty-eight-characters-for-one-shard-x
        resources: [{apiGroup: coordination.k8s.io, resource: leases}]
        replicas: 3
        storage: {type: EmptyDir}

# Someone else runs etcd. The Secret needs etcd-client-ca.crt, etcd-client.crt and etcd-client.key.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: unmanaged
spec:
  controllerAvailabilityPolicy: SingleReplica
  etcd:
    managementType: Unmanaged
    unmanaged:
      endpoint: https://etcd.example.com:2379
      tls:
        clientSecret:
          name: etcd-client
      shards:
      - name: events
        resources:
        - {apiGroup: "", resource: events}
        endpoint: https://etcd-events.example.com:2379

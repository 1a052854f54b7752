# A plane to hand to a tenant. `shardplane join-command` admits their machines.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: tenant
spec:
  version: v1.34.3
  exposure:
    type: Ingress
    host: api.tenant.example.com
    className: nginx
  networking:
    clusterNetwork:
    - cidr: 10.244.0.0/16
  configuration:
    apiServer:
      flags: {event-ttl: 30m}
      audit:
        policy:
          rules:
          - level: Metadata
      authentication:
        jwt:
        - issuer:
            url: https://login.example.com
            audiences: [tenant]
          claimMappings:
            username: {claim: email, prefix: "oidc:"}
  etcd:
    managed:
      shards:
      - name: leases
        resources:
        - {apiGroup: coordination.k8s.io, resource: leases}
        replicas: 3

# The shard's maintenance lock. It is made here because RBAC cannot limit "create" to one name.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ .Names.Lease }}

apiVersion: examples.shardplane.io/v1alpha1
kind: AuditLog
metadata:
  name: audit
  namespace: auditlog
spec:
  replicas: 2
  size: 1Gi

apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Name }}
spec:
  replicas: {{ .Spec.Replicas }}
  podManagementPolicy: Parallel
  {{- template "pod" . }}

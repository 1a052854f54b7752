apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .JobName }}
spec:
  # It serves until every replica has its copy, and is then removed.
  backoffLimit: 2147483647
  template:
    metadata:
      labels: {{ .Selector }}
    spec: {{ .Pod }}

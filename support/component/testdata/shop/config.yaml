apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}
data:
  config.yaml: |
    greeting: {{ .Greeting }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Name }}
stringData:
  password: open sesame

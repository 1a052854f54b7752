apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata:
  name: {{ .Service }}
  annotations: {{ .Annotations }}
spec:
  parentRefs: [{{ .Exposure.Gateway }}]
  hostnames: [{{ .Host }}]
  rules:
  - backendRefs: [{name: {{ .Service }}, port: {{ .ServicePort }}}]

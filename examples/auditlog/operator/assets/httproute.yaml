apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ .Name }}
spec:
  parentRefs:
  - name: {{ .Spec.Gateway }}

apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Name }}
spec:
  podSelector:
    matchLabels: {app: {{ .Name }}}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: {{ .Port }}, protocol: TCP}]
  {{- if .ProxyPort }}
  - ports: [{port: {{ .ProxyPort }}, protocol: TCP}]
    from: [{podSelector: {matchLabels: {app: kube-apiserver}}}]
  {{- end }}

apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Service }}
  # Passthrough is not part of the API, so each controller is asked in its own words.
  annotations:
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/backend-protocol: HTTPS
    haproxy.org/ssl-passthrough: "true"
    haproxy-ingress.github.io/ssl-passthrough: "true"
    ingress.cilium.io/tls-passthrough: enabled
    {{- range $key, $value := .Annotations }}
    {{ $key }}: {{ $value }}
    {{- end }}
spec:
  {{- with .Exposure.ClassName }}
  ingressClassName: {{ . }}
  {{- end }}
  rules:
  - host: {{ .Host }}
    http:
      paths:
      - path: /
        pathType: Prefix
        backend: {service: {name: {{ .Service }}, port: {number: {{ .ServicePort }}}}}

apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: {{ .Service }}
  annotations:
    # By default a passthrough route sends each source to one pod, and an agent must reach every server.
    haproxy.router.openshift.io/balance: roundrobin
    {{- range $key, $value := .Annotations }}
    {{ $key }}: {{ $value }}
    {{- end }}
spec:
  host: {{ .Host }}
  to: {kind: Service, name: {{ .Service }}}
  port: {targetPort: https}
  tls: {termination: passthrough, insecureEdgeTerminationPolicy: None}

apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: {{ .Service }}
  annotations: {{ .Annotations }}
spec:
  host: {{ .Host }}
  to: {kind: Service, name: {{ .Service }}}
  port: {targetPort: https}
  tls: {termination: passthrough, insecureEdgeTerminationPolicy: None}

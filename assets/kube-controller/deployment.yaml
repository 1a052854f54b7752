apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
  labels: {app: {{ .Name }}}
spec:
  replicas: {{ .Replicas }}
  revisionHistoryLimit: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: {{ .Name }}}
  template:
    metadata:
      labels: {app: {{ .Name }}, shardplane.io/egress: plane}
      annotations:
        shardplane.io/version: {{ .Version }}
        {{- if .Restored }}
        shardplane.io/restored: {{ print .Restored }}
        {{- end }}
    spec:
      priorityClassName: shardplane-control-plane
      automountServiceAccountToken: false
      enableServiceLinks: false
      topologySpreadConstraints:
      {{- range .Pod.Topologies }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {app: {{ $.Name }}}}
      {{- end }}
      containers:
      - name: {{ .Name }}
        image: {{ .Pod.Image }}
        command: [{{ .Name }}]
        args: {{ .Args }}
        ports:
        - {name: https, containerPort: {{ .Port }}}
        resources:
          requests: {cpu: 50m, memory: 128Mi}
        livenessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /healthz}
          periodSeconds: 10
          timeoutSeconds: 15
          failureThreshold: 12
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /healthz}
          periodSeconds: 3
          timeoutSeconds: 10
          failureThreshold: 5
        volumeMounts:
        - {name: pki, mountPath: {{ .Pod.PKIDir }}, readOnly: true}
      volumes:
      - name: pki
        projected:
          defaultMode: 0440
          sources: {{ .Pod.PKI }}

# Konnectivity's server and the relay run alike.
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
        command: {{ .Command }}
        args: {{ .Args }}
        ports:
        - {name: https, containerPort: {{ .Port }}}
        resources:
          requests: {cpu: 10m, memory: 50Mi}
        livenessProbe:
          {{- template "probe" . }}
          periodSeconds: 10
          failureThreshold: 12
        readinessProbe:
          {{- template "probe" . }}
          periodSeconds: 3
          failureThreshold: 5
        volumeMounts:
        - {name: pki, mountPath: {{ .Pod.PKIDir }}, readOnly: true}
      volumes:
      - name: pki
        projected:
          defaultMode: 0440
          sources: {{ .Pod.PKI }}

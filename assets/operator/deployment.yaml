apiVersion: apps/v1
kind: Deployment
metadata:
  name: control-plane-operator
  namespace: {{ .Namespace }}
spec:
  replicas: {{ .Replicas }}
  selector:
    matchLabels: {app: control-plane-operator}
  template:
    metadata:
      labels: {app: control-plane-operator}
    spec:
      serviceAccountName: control-plane-operator
      priorityClassName: shardplane-control-plane
      enableServiceLinks: false
      {{- with .ImagePullSecret }}
      imagePullSecrets:
      - name: {{ . }}
      {{- end }}
      {{- with .NodeSelector }}
      nodeSelector: {{ . }}
      {{- end }}
      {{- with .Tolerations }}
      tolerations: {{ . }}
      {{- end }}
      {{- with .Affinity }}
      affinity: {{ . }}
      {{- end }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app: control-plane-operator}
      securityContext:
        # The user is the image's, unless admission assigns another.
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: operator
        image: {{ .Image }}
        command: [control-plane-operator]
        args:
        - {{ printf "--namespace=%s" .Namespace }}
        - {{ printf "--image=%s" .Image }}
        {{- with .ImageMirror }}
        - {{ printf "--image-mirror=%s" . }}
        {{- end }}
        {{- with .ImagePullSecret }}
        - {{ printf "--image-pull-secret=%s" . }}
        {{- end }}
        {{- with .PlaneSelector }}
        - {{ printf "--plane-selector=%s" . }}
        {{- end }}
        {{- range .ExtraArgs }}
        - {{ . }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        {{- with .Resources }}
        resources: {{ . }}
        {{- else }}
        resources:
          requests: {cpu: 50m, memory: 256Mi}
        {{- end }}
        livenessProbe:
          httpGet: {port: health, path: /healthz}
          periodSeconds: 20
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {port: health, path: /readyz}
          periodSeconds: 3
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: control-plane-operator-metrics
  namespace: {{ .Namespace }}
  labels: {app: control-plane-operator}
spec:
  selector: {app: control-plane-operator}
  ports:
  - {name: metrics, port: 8080}

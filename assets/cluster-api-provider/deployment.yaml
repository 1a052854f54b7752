apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Namespace }}
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shardplane-capi-controller-manager
spec:
  replicas: 1
  selector:
    matchLabels: {app: shardplane-capi-controller-manager}
  template:
    metadata:
      labels: {app: shardplane-capi-controller-manager}
    spec:
      serviceAccountName: shardplane-capi-manager
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      # clusterctl looks for a container of this name.
      - name: manager
        image: {{ .Image }}
        command: [cluster-api-provider]
        args: [--leader-elect, "--metrics-bind-address=:8080", "--health-probe-bind-address=:8081"]
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        resources:
          requests: {cpu: 10m, memory: 128Mi}
        livenessProbe:
          httpGet: {port: health, path: /healthz}
          periodSeconds: 20
          timeoutSeconds: 10
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}

# Not a Job: a new limit or image must reach a move that is under way, and two movers at once are safe.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
spec:
  replicas: 1
  revisionHistoryLimit: 0
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: {{ .Name }}}
  template:
    metadata:
      labels: {app: {{ .Name }}, shardplane.io/egress: management-api}
    spec:
      serviceAccountName: {{ .Name }}
      priorityClassName: shardplane-maintenance
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      containers:
      - name: mover
        image: {{ .Pod.ToolsImage }}
        command: [control-plane-operator, move]
        args: {{ .Args }}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        livenessProbe:
          httpGet: {path: /livez, port: 9980}
          periodSeconds: 3
          timeoutSeconds: 3
          failureThreshold: 5
        volumeMounts:
        - {name: pki, mountPath: {{ .Pod.PKIDir }}, readOnly: true}
        - {name: scratch, mountPath: /scratch}
      volumes:
      - name: scratch
        emptyDir: {}
      - name: pki
        projected:
          defaultMode: 0440
          sources: {{ .Pod.PKI }}

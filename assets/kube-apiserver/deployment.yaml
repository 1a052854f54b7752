# The name and the selectors carry a number, so that the apiservers of a restore can start beside those that serve.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
  labels: {{ template "selector" . }}
spec:
  replicas: {{ .Replicas }}
  revisionHistoryLimit: 2
  # A new apiserver cannot start while any shard is away, so an old one goes only when a new one serves.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ template "selector" . }}
  template:
    metadata:
      labels: {app: kube-apiserver, shardplane.io/layout: {{ .Layout }}, shardplane.io/egress: apiserver}
      annotations: {shardplane.io/version: {{ .Version }}}
    spec:
      priorityClassName: shardplane-control-plane
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 75
      topologySpreadConstraints:
      {{- range .Pod.Topologies }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        # Or the pods that a rollout is about to end would push the new ones together.
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {{ template "selector" $ }}}
      {{- end }}
      initContainers:
      - name: wait-for-etcd
        image: {{ .Pod.ToolsImage }}
        command: [control-plane-operator, wait-for-etcd]
        args: {{ .WaitArgs }}
        resources:
          requests: {cpu: 10m, memory: 50Mi}
        volumeMounts:
        {{- if .RouterArgs }}
        - {name: record, mountPath: {{ .RecordDir }}, readOnly: true}
        {{- end }}
        {{- template "container" . }}
      {{- if .RouterArgs }}
      # As a sidecar it starts before kube-apiserver, and ends after it.
      - name: router
        restartPolicy: Always
        image: {{ .Pod.ToolsImage }}
        command: [etcd-router]
        args: {{ .RouterArgs }}
        ports:
        - {name: router-live, containerPort: 9982}
        - {name: router-metrics, containerPort: 9983}
        resources:
          requests: {cpu: 50m, memory: 50Mi}
        livenessProbe:
          httpGet: {path: /livez, port: 9982}
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 4
          terminationGracePeriodSeconds: 5
        volumeMounts:
        - {name: pki, mountPath: {{ .Pod.PKIDir }}, readOnly: true}
        - {name: record, mountPath: {{ .RecordDir }}, readOnly: true}
        - {name: router, mountPath: {{ .SocketDir }}}
      {{- end }}
      containers:
      - name: kube-apiserver
        image: {{ .Pod.Image }}
        command:
        - kube-apiserver
        - --advertise-address=$(POD_IP)
        args: {{ .Args }}
        env:
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        ports:
        - {name: https, containerPort: 6443}
        resources:
          requests: {cpu: 200m, memory: 512Mi}
        # It goes on serving until the Service has stopped sending it traffic. Unlike a delay of its
        # own, this is one that a restore can cut short.
        lifecycle: {preStop: {sleep: {seconds: 5}}}
        startupProbe:
          httpGet: {scheme: HTTPS, port: https, path: {{ .LivePath }}}
          periodSeconds: 2
          timeoutSeconds: 10
          failureThreshold: 150
        livenessProbe:
          httpGet: {scheme: HTTPS, port: https, path: {{ .LivePath }}}
          periodSeconds: 10
          timeoutSeconds: 15
          failureThreshold: 8
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: {{ .ReadyPath }}}
          periodSeconds: 3
          timeoutSeconds: 10
          failureThreshold: 5
        volumeMounts:
        {{- if .RouterArgs }}
        - {name: router, mountPath: {{ .SocketDir }}}
        {{- end }}
        {{- template "container" . }}
      volumes:
      - name: pki
        projected:
          defaultMode: 0440
          sources: {{ .Pod.PKI }}
      {{- if .RouterArgs }}
      - name: router
        emptyDir: {medium: Memory, sizeLimit: 1Mi}
      # The router has the layout from here, so that a move restarts nothing.
      - name: record
        configMap: {name: {{ .Record }}}
      {{- end }}

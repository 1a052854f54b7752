apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Names.Workload }}
  labels:
    app: {{ .Names.Workload }}
    shardplane.io/shard: {{ .Shard.Name }}
spec:
  replicas: {{ .Shard.Replicas }}
  serviceName: {{ .Names.DiscoveryService }}
  selector:
    matchLabels: {app: {{ .Names.Workload }}}
  template:
    metadata:
      labels:
        app: {{ .Names.Workload }}
        shardplane.io/shard: {{ .Shard.Name }}
        shardplane.io/egress: management-api
      annotations:
        kubectl.kubernetes.io/default-container: etcd
        shardplane.io/etcd-version: {{ .Version }}
        shardplane.io/quota-bytes: {{ .QuotaBytes }}
    spec:
      serviceAccountName: {{ .Names.Workload }}
      priorityClassName: shardplane-etcd
      enableServiceLinks: false
      # The sidecar signals etcd, which is the only way to end its clients' connections.
      shareProcessNamespace: true
      nodeSelector: {{ .Shard.NodeSelector }}
      tolerations: {{ .Shard.Tolerations }}
      # This preference is what remains while the operator waives the demands below.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: {{ .Names.Workload }}}}
      # Only the nodes and zones that could take a member count, so one node is enough. A demand makes an
      # autoscaler add a node where one is full. Package spread says when members are left out of the count.
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        {{- if .Zoned }}
        whenUnsatisfiable: DoNotSchedule
        {{- else }}
        whenUnsatisfiable: ScheduleAnyway
        {{- end }}
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels: {app: {{ .Names.Workload }}}
          matchExpressions: [{key: shardplane.io/may-share, operator: DoesNotExist}]
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels: {app: {{ .Names.Workload }}}
          matchExpressions: [{key: shardplane.io/may-share, operator: NotIn, values: [node]}]
      securityContext: {fsGroupChangePolicy: OnRootMismatch}
      initContainers:
      - name: prepare-member
        image: {{ .Pod.ToolsImage }}
        command: [control-plane-operator, prepare-member]
        args: {{ .PrepareArgs }}
        env:
        {{- template "pod-identity" }}
        resources:
          requests: {cpu: 10m, memory: 50Mi}
        volumeMounts:
        - {name: data, mountPath: /var/lib}
        - {name: pki, mountPath: {{ .Pod.PKIDir }}, readOnly: true}
      containers:
      - name: etcd
        image: {{ .Pod.Image }}
        command: [etcd, --config-file=/var/lib/etcd.yaml]
        ports:
        - {name: client, containerPort: 2379}
        - {name: peer, containerPort: 2380}
        resources:
          requests: {cpu: 100m, memory: {{ .MemoryRequest }}}
          {{- if .Shard.InMemory }}
          limits: {memory: {{ .MemoryLimit }}}
          {{- end }}
        # It goes on serving until the Service has stopped sending it connections.
        lifecycle: {preStop: {sleep: {seconds: 5}}}
        # The sidecar answers these. A member is live while its process answers, quorum or not.
        startupProbe:
          httpGet: {path: /livez, port: 9980}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 900
        livenessProbe:
          httpGet: {path: /livez, port: 9980}
          periodSeconds: 10
          timeoutSeconds: 10
          # Longer than the five minutes for which kubelet may hold back a crashed sidecar.
          failureThreshold: 36
        readinessProbe:
          httpGet: {path: /readyz, port: 9980}
          periodSeconds: 3
          timeoutSeconds: 5
          failureThreshold: 3
        volumeMounts:
        - {name: data, mountPath: /var/lib}
        - {name: pki, mountPath: {{ .Pod.PKIDir }}, readOnly: true}
      - name: etcd-defrag
        image: {{ .Pod.ToolsImage }}
        command: [etcd-defrag]
        args: {{ .SidecarArgs }}
        env:
        {{- template "pod-identity" }}
        ports:
        - {name: metrics, containerPort: 2381}
        - {name: healthz, containerPort: 9980}
        - {name: drain, containerPort: 9981}
        resources:
          requests: {cpu: 10m, memory: 50Mi}
        volumeMounts:
        # It deletes the data that was set aside.
        - {name: data, mountPath: /var/lib}
        - {name: pki, mountPath: {{ .Pod.PKIDir }}, readOnly: true}
      volumes:
      - name: pki
        projected:
          defaultMode: 0440
          sources: {{ .Pod.PKI }}
      {{- if .Shard.InMemory }}
      - name: data
        emptyDir: {medium: Memory, sizeLimit: {{ .Size }}}
      {{- else }}
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: data
      labels:
        app.kubernetes.io/managed-by: shardplane
        shardplane.io/shard: {{ .Shard.Name }}
    spec:
      accessModes: [ReadWriteOnce]
      volumeMode: Filesystem
      storageClassName: {{ .Shard.Storage.ClassName }}
      resources:
        requests: {storage: {{ .Size }}}
      {{- end }}

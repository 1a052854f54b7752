{{ define "pod" }}
  selector:
    matchLabels: {app: {{ .Name }}}
  template:
    metadata:
      labels: {app: {{ .Name }}}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app: {{ .Name }}}
      containers:
      - name: store
        command:
        - auditlog
        - store
        - --pod=$(POD)
        {{- if .Stateful }}
        - {{ printf "--writer=%s" .WriterURL }}
        {{- end }}
        env:
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        volumeMounts:
        - {name: data, mountPath: /data}
        - {name: follower, mountPath: /credentials}
        {{- template "container" . }}
      - name: proxy
        command: [auditlog, proxy]
        ports:
        - {name: https, containerPort: 8443}
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /healthz}
          periodSeconds: 2
          timeoutSeconds: 5
        volumeMounts:
        - {name: proxy, mountPath: /credentials}
        {{- template "container" . }}
      volumes:
      # In a StatefulSet, each replica's own claim takes the place of this one.
      - name: data
        persistentVolumeClaim: {claimName: {{ .Name }}}
      - name: follower
        secret:
          secretName: {{ .Name }}
          items:
          - {key: ca.crt, path: ca.crt}
          - {key: read-token, path: read-token}
      - name: proxy
        secret:
          secretName: {{ .Name }}
          items:
          - {key: tls.crt, path: tls.crt}
          - {key: tls.key, path: tls.key}
          - {key: read-token, path: read-token}
          - {key: write-token, path: write-token}
{{ end }}

{{ define "container" }}
        image: {{ .Image }}
        resources:
          requests: {cpu: 10m, memory: 32Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
{{- end }}

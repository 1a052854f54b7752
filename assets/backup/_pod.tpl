{{- define "labels" }}
      labels:
        app: {{ .Name }}
        shardplane.io/errand: {{ .ID }}
        {{- if .Claim }}
        shardplane.io/egress: management-api
        {{- else }}
        shardplane.io/egress: store
        {{- end }}
{{- end }}

{{- define "pod" }}
      serviceAccountName: {{ .Name }}
      {{- if .Restores }}
      priorityClassName: shardplane-control-plane
      {{- else }}
      priorityClassName: shardplane-maintenance
      {{- end }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext: {fsGroupChangePolicy: OnRootMismatch}
      {{- if and .Claim (not .Records) }}
      # Most claims can be mounted on only one node, and the recorder never lets go.
      affinity:
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {shardplane.io/errand: shardplane-recorder}}
      {{- end }}
      volumes:
      {{- if or .Restores .Records }}
      - name: scratch
        emptyDir: {}
      {{- end }}
      {{- if .Claim }}
      - name: backups
        persistentVolumeClaim: {claimName: {{ .Claim }}}
      {{- end }}
      containers:
      # The recorder takes the patches of spec.components.backup too.
      - name: {{ if .Records }}backup{{ else }}{{ .Command }}{{ end }}
        image: {{ .Pod.ToolsImage }}
        command: [control-plane-operator, {{ .Command }}]
        args: {{ .Args }}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        volumeMounts:
        {{- if or .Restores .Records }}
        - {name: scratch, mountPath: /scratch}
        {{- end }}
        {{- if .Claim }}
        - {name: backups, mountPath: {{ .ClaimPath }}, readOnly: {{ .Restores }}}
        {{- end }}
{{- end }}

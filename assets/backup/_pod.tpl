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
      volumes:
      {{- if .Restores }}
      - name: scratch
        emptyDir: {}
      {{- end }}
      {{- if .Claim }}
      - name: backups
        persistentVolumeClaim: {claimName: {{ .Claim }}}
      {{- end }}
      containers:
      - name: {{ .Command }}
        image: {{ .Pod.ToolsImage }}
        command: [control-plane-operator, {{ .Command }}]
        args: {{ .Args }}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        volumeMounts:
        {{- if .Restores }}
        - {name: scratch, mountPath: /scratch}
        {{- end }}
        {{- if .Claim }}
        - {name: backups, mountPath: {{ .ClaimPath }}, readOnly: {{ .Restores }}}
        {{- end }}
{{- end }}

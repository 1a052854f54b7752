{{- define "pod" }}
      serviceAccountName: {{ .Name }}
      priorityClassName: shardplane-control-plane
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      imagePullSecrets: {{ .Pod.PullSecrets }}
      nodeSelector: {{ .Spec.NodeSelector }}
      tolerations: {{ .Spec.Tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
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
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
{{- end }}

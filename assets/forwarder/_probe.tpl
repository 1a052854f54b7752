{{- define "probe" }}
          {{- if .HealthPort }}
          # Not /readyz, which waits for an agent, as agents wait for a ready pod.
          httpGet: {port: {{ .HealthPort }}, path: /healthz}
          {{- else }}
          tcpSocket: {port: https}
          {{- end }}
          timeoutSeconds: 10
{{- end }}

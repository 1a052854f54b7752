{{- define "container" }}
        - {name: pki, mountPath: {{ .Pod.PKIDir }}, readOnly: true}
        securityContext:
          # Upstream's program carries this as a file capability, and does not execute without it.
          capabilities: {add: [NET_BIND_SERVICE]}
{{- end }}

{{- define "selector" -}}
{app: kube-apiserver, shardplane.io/layout: {{ .Layout }}}
{{- end }}

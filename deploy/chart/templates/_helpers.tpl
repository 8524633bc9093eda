{{- define "oeelm.labels" -}}
app.kubernetes.io/name: oeelm
app.kubernetes.io/instance: {{ index . 0 | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "oeelm.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false # a Service named oeelm would set OEELM_PORT
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
{{- end }}

{{- define "oeelm.unprivileged" -}}
runAsNonRoot: true
runAsUser: {{ . }}
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "oeelm.spread" -}}
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels: {{- include "oeelm.labels" . | nindent 6 }}
{{- end }}

{{/* Nodes are listed by their stable names, so that every router has them in the same order. */}}
{{- define "oeelm.nodesConfig" -}}
resolvers dns
    parse-resolv-conf
    accepted_payload_size 8192
    # While DNS fails, keep the last addresses: the health checks tell which nodes are gone.
    hold timeout 7d
    hold refused 7d
    hold nx 7d
    hold other 7d
{{- $name := printf "%s-node" .Release.Name }}
{{- range $backend := list "ready from check_ready" "unready from check_alive" }}

backend {{ $backend }}
{{- range $number := until (int $.Values.nodes.replicas) }}
    server node-{{ $number }} {{ $name }}-{{ $number }}.{{ $name }}.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}:8000 resolvers dns resolve-prefer ipv4 init-addr none
{{- end }}
{{- end }}
{{ end }}

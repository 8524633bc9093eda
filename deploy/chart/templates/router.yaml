{{- $labels := include "oeelm.labels" (list .Release.Name "router") }}
{{- $config := dict "haproxy.cfg" (.Files.Get "haproxy.cfg") "nodes.cfg" (include "oeelm.nodesConfig" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-router
data: {{- toYaml $config | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-router
spec:
  replicas: {{ int .Values.router.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/config: {{ toJson $config | sha256sum | quote }}
    spec:
      {{- include "oeelm.pod" . | nindent 6 }}
      topologySpreadConstraints: {{- include "oeelm.spread" (list .Release.Name "router") | nindent 8 }}
      containers:
        - name: haproxy
          image: {{ quote .Values.router.image }}
          args: [haproxy, -f, /etc/oeelm/haproxy.cfg, -f, /etc/oeelm/nodes.cfg]
          env: [{name: OEELM_ROUTER_CONNECTIONS, value: {{ int .Values.router.connections | quote }}}]
          ports: [{name: http, containerPort: 8000}]
          # The delay lets it find every node first, or it would send models to the wrong ones.
          readinessProbe: {tcpSocket: {port: http}, initialDelaySeconds: 3, periodSeconds: 2}
          resources: {{ toJson .Values.router.resources }}
          securityContext: {{- include "oeelm.unprivileged" 99 | nindent 12 }}
          volumeMounts: [{name: config, mountPath: /etc/oeelm, readOnly: true}]
      volumes: [{name: config, configMap: {name: {{ .Release.Name }}-router}}]
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- $labels | nindent 4 }}
  ports: [{name: http, port: {{ int .Values.service.port }}, targetPort: http}]

{{- $labels := include "oeelm.labels" (list .Release.Name "node") }}
{{- $secret := .Values.existingSecret | default .Release.Name }}
# A StatefulSet for its stable names alone: the nodes keep nothing.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-node
spec:
  serviceName: {{ .Release.Name }}-node
  replicas: {{ int .Values.nodes.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum | quote }}
    spec:
      {{- include "oeelm.pod" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.nodes.nodeSelector }}
      topologySpreadConstraints: {{- include "oeelm.spread" (list .Release.Name "node") | nindent 8 }}
      containers:
        - name: oeelm
          image: {{ required "set image to your build of the Dockerfile" .Values.image | quote }}
          ports: [{name: http, containerPort: 8000}]
          env:
            - name: OEELM_DATABASE_URL
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: database-url}}
            - name: OEELM_TOKEN
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: token}}
            {{- range $name, $value := .Values.nodes.settings }}
            - name: {{ quote $name }}
              value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
            {{- end }}
          # On a new kind of processor the first start compiles the kernels.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          # Only updates and evictions read this. It holds the next one back for 45 s, by when the
          # routers have this node's new address from DNS, whose caches last 30 s. Kubernetes
          # ignores `minReadySeconds` for pods that are managed in parallel.
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 3, successThreshold: 16}
          resources: {{ toJson .Values.nodes.resources }}
          securityContext: {{- include "oeelm.unprivileged" 10001 | nindent 12 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-node
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # with the database away, no node is ready
  selector:
    matchLabels: {{- $labels | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-node
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the routers judge that themselves, and sooner
  selector: {{- $labels | nindent 4 }}
  ports: [{name: http, port: 8000}]

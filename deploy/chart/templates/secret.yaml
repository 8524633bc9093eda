{{- if not .Values.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  database-url: {{ required "set databaseUrl, or existingSecret" .Values.databaseUrl | b64enc | quote }}
  token: {{ required "set token, or existingSecret" .Values.token | toString | b64enc | quote }}
{{- end }}

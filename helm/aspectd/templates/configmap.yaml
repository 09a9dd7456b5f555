apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "aspectd.name" . }}
  {{- include "aspectd.metadata" . | nindent 2 }}
data:
  aspectd.toml: |
    {{- include "aspectd.settings" . | nindent 4 }}

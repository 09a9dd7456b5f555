apiVersion: v1
kind: Service
metadata:
  name: {{ include "aspectd.name" . }}
  {{- include "aspectd.metadata" . | nindent 2 }}
spec:
  selector: {{- include "aspectd.daemonLabels" . | nindent 4 }}
  ports:
    - {name: http, port: {{ include "aspectd.port" . }}, targetPort: http}

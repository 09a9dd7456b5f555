{{- if and (include "aspectd.registryClaim" .) (not .Values.registry.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "aspectd.registryClaim" . }}
  {{- include "aspectd.metadata" . | nindent 2 }}
  annotations:
    # Trained models outlive the release.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.registry.accessMode }}]
  {{- with .Values.registry.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.registry.size }}}
{{- end }}

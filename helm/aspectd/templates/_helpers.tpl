{{/* A CronJob's name may have 52 characters, and `-retrain` takes 8. */}}
{{- define "aspectd.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "aspectd.releaseLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Leaves out the pods of the collector and of the retraining job. */}}
{{- define "aspectd.daemonLabels" -}}
{{ include "aspectd.releaseLabels" . }}
app.kubernetes.io/component: daemon
{{- end }}

{{/* The start of an object's metadata, which ends inside its labels. */}}
{{- define "aspectd.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "aspectd.releaseLabels" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "aspectd.serviceAccount" -}}
{{- $account := .Values.serviceAccount -}}
{{- $account.name | default ($account.create | ternary (include "aspectd.name" .) "default") -}}
{{- end }}

{{/* On AKS, only a pod with this label is given its account's identity. */}}
{{- define "aspectd.identityLabels" -}}
{{- if hasKey (.Values.serviceAccount.annotations | default dict) "azure.workload.identity/client-id" -}}
azure.workload.identity/use: "true"
{{- end -}}
{{- end }}

{{- define "aspectd.port" -}}
{{- .Values.config.http.listen | splitList ":" | last -}}
{{- end }}

{{/* The claim that holds the registry, or nothing. */}}
{{- define "aspectd.registryClaim" -}}
{{- $registry := .Values.registry -}}
{{- if (.Values.config.model).registry -}}
  {{- if or $registry.enabled $registry.existingClaim -}}
    {{- fail "config.model.registry and the volume under `registry` are two registries; set one" -}}
  {{- end -}}
{{- else if or $registry.enabled $registry.existingClaim .Values.retrain.enabled -}}
  {{- $registry.existingClaim | default (printf "%s-registry" (include "aspectd.name" .)) -}}
{{- end -}}
{{- end }}

{{/* The variable that names the store in PostgreSQL, as a list, or nothing. */}}
{{- define "aspectd.storeEnv" -}}
{{- $postgres := .Values.collect.postgres -}}
{{- if and .Values.collect.enabled $postgres.secretName -}}
- name: ASPECTD__STORE__URL
  valueFrom: {secretKeyRef: {name: {{ quote $postgres.secretName }}, key: {{ quote $postgres.key }}}}
{{- end -}}
{{- end }}

{{- define "aspectd.probes" -}}
{{- $probes := pick .Values "startupProbe" "readinessProbe" "livenessProbe" | deepCopy }}
{{- range $probes }}
{{- if and (.).httpGet $.Values.config.http.tls_cert_file }}
{{- $_ := set .httpGet "scheme" "HTTPS" }}
{{- end }}
{{- end }}
{{- toYaml $probes }}
{{- end }}

{{/* What the pods of the daemon, the collector and the job share. `own` is the values of the one in hand. */}}
{{- define "aspectd.pod" -}}
{{- $values := .root.Values -}}
serviceAccountName: {{ .own.serviceAccountName | default (include "aspectd.serviceAccount" .root) | quote }}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- with $values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick .own "runtimeClassName" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
volumes:
  - name: config
    configMap: {name: {{ include "aspectd.name" .root }}}
  - name: tmp
    emptyDir: {}
  {{- with and (not .hasNoModel) (include "aspectd.registryClaim" .root) }}
  - name: registry
    persistentVolumeClaim: {claimName: {{ quote . }}}
  {{- end }}
  {{- if .needsData }}
  - name: data
    {{- with $values.retrain.data.existingClaim }}
    persistentVolumeClaim: {claimName: {{ quote . }}}
    {{- else }}
    emptyDir: {}
    {{- end }}
  {{- end }}
  {{- range $folder, $secret := $values.secretFiles }}
  - name: secret-{{ $folder }}
    secret: {secretName: {{ quote $secret }}, defaultMode: 288}  # 0440
  {{- end }}
  {{- with $values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* What their containers share. `writes` names the volumes that this one may change. */}}
{{- define "aspectd.container" -}}
{{- $values := .root.Values -}}
image: {{ printf "%s:%s" .own.image.repository (.own.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ .own.image.pullPolicy }}
securityContext: {{- toYaml $values.securityContext | nindent 2 }}
resources: {{- toYaml .own.resources | nindent 2 }}
{{- /* The last variable of a name wins, since a server-side apply refuses two. */}}
{{- $env := list }}
{{- $names := list }}
{{- range concat (list (dict "name" "HOME" "value" "/tmp")) .env | reverse }}
{{- if not (has .name $names) }}
{{- $env = prepend $env . }}
{{- $names = append $names .name }}
{{- end }}
{{- end }}
env: {{- toYaml $env | nindent 2 }}
{{- with .envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
volumeMounts:
  - {name: config, mountPath: /etc/aspectd, readOnly: true}
  - {name: tmp, mountPath: /tmp}
  {{- if and (not .hasNoModel) (include "aspectd.registryClaim" .root) }}
  - {name: registry, mountPath: /var/lib/aspectd/registry, readOnly: {{ not (has "registry" .writes) }}}
  {{- end }}
  {{- if .needsData }}
  - {name: data, mountPath: /var/lib/aspectd/data, readOnly: {{ not (has "data" .writes) }}}
  {{- end }}
  {{- range $folder, $_ := $values.secretFiles }}
  - {name: secret-{{ $folder }}, mountPath: /run/secrets/{{ $folder }}, readOnly: true}
  {{- end }}
  {{- with $values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* The public sets that the retraining job downloads, as JSON. The open model's recipe needs none. */}}
{{- define "aspectd.fetched" -}}
{{- $sets := .Values.retrain.data.fetch | default list }}
{{- if and (eq ((.Values.config.model).builtin | default "") "open") (not (.Values.config.retrain).recipe) }}
{{- $sets = without $sets "semeval2016" "xabsa" }}
{{- end }}
{{- toJson $sets }}
{{- end }}

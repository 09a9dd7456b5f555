{{/* The settings file: `config`, over the paths that the chart mounts. */}}
{{- define "aspectd.settings" -}}
{{- $config := .Values.config -}}
{{- $secrets := dict "http.token" ($config.http).token "schema_registry.password" ($config.schema_registry).password "translate.api_key" ($config.translate).api_key -}}
{{- range $table, $properties := pick ($config.kafka | default dict) "properties" "consumer_properties" "producer_properties" -}}
  {{- range $name, $value := $properties -}}
    {{- if regexMatch "(password|secret|passphrase|key.pem)$" $name -}}
      {{- $_ := set $secrets (printf "kafka.%s.%s" $table $name) $value -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $name, $value := ($config.model).registry_options -}}
  {{- if regexMatch "(secret|secret_access_key|(account|master|sas)_key|token)$" (lower $name) -}}
    {{- $_ := set $secrets (print "model.registry_options." $name) $value -}}
  {{- end -}}
{{- end -}}
{{- if regexMatch "^[^/]*//[^/]*:[^/]*@|password=" (($config.store).url | default "") -}}
  {{- $_ := set $secrets "store.url" true -}}
{{- end -}}
{{- if and .Values.collect.enabled ($config.store).url -}}
  {{- fail "config.store.url and `collect` name two stores; use collect.postgres or collect.volume" -}}
{{- end -}}
{{- range $key, $value := $secrets -}}
  {{- if $value -}}
    {{- fail (printf "config.%s would be readable in a ConfigMap; give it through env or secretFiles" $key) -}}
  {{- end -}}
{{- end -}}
{{- $http := $config.http | default dict -}}
{{- $mayHaveToken := or $http.token_file .Values.envFrom (regexMatch "ASPECTD__HTTP__(TOKEN|PUBLIC)" (toJson .Values.env)) -}}
{{- if and (or $http.api (and .Values.collect.enabled .Values.collect.page)) (not $http.public) (not $mayHaveToken) -}}
  {{- fail "config.http.api and collect.page show review text; set config.http.token_file, ASPECTD__HTTP__TOKEN in env, or config.http.public" -}}
{{- end -}}
{{- if ($config.kafka).instance_id -}}
  {{- fail "config.kafka.instance_id would be the same for all replicas; staticMembership gives each its own" -}}
{{- end -}}
{{- if ($config.retrain).schedule -}}
  {{- fail "config.retrain.schedule would train in every replica; set retrain.enabled and retrain.schedule" -}}
{{- end -}}
{{- if and ($config.evaluate).schedule (not .Values.retrain.data.existingClaim) (not ($config.train).data_dir) -}}
  {{- fail "config.evaluate.schedule needs the labelled data; set retrain.data.existingClaim" -}}
{{- end -}}

{{- $paths := dict "cache_dir" "/tmp/aspectd" "train" (dict "data_dir" "/var/lib/aspectd/data") -}}
{{- if include "aspectd.registryClaim" . -}}
  {{- $_ := set $paths "model" (dict "registry" "/var/lib/aspectd/registry") -}}
{{- end -}}
{{- if and .Values.collect.enabled (not (hasKey ($config.output | default dict) "quotes")) -}}
  {{- $_ := set $paths "output" (dict "quotes" true) -}}
{{- end -}}
{{- include "aspectd.toml" (dict "path" list "table" (merge (deepCopy $config) $paths)) | trim -}}
{{- end }}

{{/*
Helm reads every number as a float, and its toToml writes 4194304 as 4.194304e+06. JSON's
scalars and lists are valid TOML, and keep whole numbers whole. A null leaves its key out.
*/}}
{{- define "aspectd.toml" -}}
{{- $lines := list -}}
{{- $tables := "" -}}
{{- range $key, $value := .table -}}
  {{- $name := regexMatch "^[A-Za-z0-9_-]+$" $key | ternary $key (toJson $key) -}}
  {{- if kindIs "map" $value -}}
    {{- $tables = print $tables (include "aspectd.toml" (dict "path" (append $.path $name) "table" $value)) -}}
  {{- else if not (kindIs "invalid" $value) -}}
    {{- $lines = append $lines (printf "%s = %s\n" $name (toRawJson $value)) -}}
  {{- end -}}
{{- end -}}
{{- if and .path $lines -}}
  {{- printf "\n[%s]\n" (join "." .path) -}}
{{- end -}}
{{- join "" $lines }}{{ $tables -}}
{{- end }}

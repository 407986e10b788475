{{- $full := eq .Values.profile "full" }}
{{- $metrics := .Values.metrics }}
{{- $hostPaths := concat (list "/proc" "/sys") .Values.unprivileged.hostPaths | uniq }}
{{- /* Probes take a host with no kubelet folder for one that is not a node, so an empty one stands in. */}}
{{- $standIn := not $full }}
{{- range $hostPaths }}
  {{- if or (hasPrefix (print . "/") "/var/lib/kubelet/") (hasPrefix "/var/lib/kubelet/" .) }}{{ $standIn = false }}{{ end }}
{{- end }}
{{- $security := dict "privileged" true }}
{{- if not $full }}
  {{- $security = dict "allowPrivilegeEscalation" false "seccompProfile" (dict "type" "RuntimeDefault") "capabilities" (dict "drop" (list "ALL") "add" (list "SYSLOG")) }}
{{- end }}
{{- $security = mergeOverwrite $security (dict "runAsUser" 0 "readOnlyRootFilesystem" true) .Values.securityContext }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- if and $metrics.expose $metrics.scrapeAnnotations }}
  {{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString $metrics.port)) }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nodefit
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodefit
  minReadySeconds: {{ .Values.minReadySeconds }}
  updateStrategy:
    type: RollingUpdate
    # No surge: a second agent would only wait for the first one's lock and port.
    rollingUpdate: {maxUnavailable: {{ .Values.maxUnavailable }}, maxSurge: 0}
  template:
    metadata:
      labels:
        {{- merge (include "nodefit.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: nodefit
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      # The agent judges the CNI, so it cannot wait for that or for cluster DNS.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      tolerations:
        - operator: Exists
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelectorExpressions }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  {{- toYaml . | nindent 18 }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: nodefit
          image: {{ include "nodefit.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/nodefit/config.yaml
            - --host-root=/host
            - --listen={{ ternary "[$(NODE_IP)]" "127.0.0.1" $metrics.expose }}:{{ $metrics.port }}
            {{- if .Values.allowExec }}
            - --allow-exec
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # So that "nodefit check" in this pod judges the node, and not the container.
            - {name: NODEFIT_HOST_ROOT, value: /host}
            # The agent uses one thread. Without this, it starts itself again to get it.
            - {name: GOMAXPROCS, value: "1"}
            {{- with .Values.apiServer.host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ quote $.Values.apiServer.port }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $metrics.port }}}
          {{- $address := ternary "port: http" "host: 127.0.0.1, port: http" $metrics.expose }}
          # No probe restarts the agent. Each goes through the loopback interface, and the agent must
          # stay up to report that this is down. An agent that is stuck exits by itself.
          # The startup probe only makes the pod Ready as soon as the agent listens.
          startupProbe:
            httpGet: { {{- $address }}, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2147483647
          readinessProbe:
            httpGet: { {{- $address }}, path: /readyz}
            periodSeconds: 30
            timeoutSeconds: 10
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml $security | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nodefit, readOnly: true}
            - {name: state, mountPath: /var/lib/nodefit}
            {{- if $full }}
            # One mount, so no path can be missing, and what appears later is seen.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: {{ .Values.mountPropagation | default "HostToContainer" }}}
            {{- else }}
            {{- range $i, $path := $hostPaths }}
            - {name: host-{{ $i }}, mountPath: {{ print "/host" $path | quote }}, readOnly: true, recursiveReadOnly: IfPossible}
            {{- end }}
            {{- end }}
            {{- if $standIn }}
            - {name: kubelet-stand-in, mountPath: /host/var/lib/kubelet, readOnly: true}
            {{- end }}
            {{- if .Values.allowExec }}
            - {name: tmp, mountPath: /tmp}
            {{- end }}
            {{- if .Values.scripts }}
            - {name: scripts, mountPath: /checks, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: nodefit}}
        - {name: state, hostPath: {path: {{ quote .Values.stateDir }}, type: DirectoryOrCreate}}
        {{- if $full }}
        - {name: host, hostPath: {path: /}}
        {{- else }}
        {{- range $i, $path := $hostPaths }}
        - {name: host-{{ $i }}, hostPath: {path: {{ quote $path }}}}
        {{- end }}
        {{- end }}
        {{- if $standIn }}
        - {name: kubelet-stand-in, emptyDir: {}}
        {{- end }}
        {{- if .Values.allowExec }}
        # In memory, so that scripts still run when the disk has failed.
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        {{- end }}
        {{- if .Values.scripts }}
        - {name: scripts, configMap: {name: nodefit-scripts, defaultMode: 365}} # r-xr-xr-x
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}

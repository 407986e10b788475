{{- define "nodefit.controller.confinement" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodefit-controller-{{ .name }}
  labels:
    {{- include "nodefit.controller.labels" .root | nindent 4 }}
spec: {policyName: nodefit-controller-{{ .name }}, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodefit-controller-{{ .name }}
  labels:
    {{- include "nodefit.controller.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [{{ quote .group }}], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [{{ .resources | default .name }}]}
  matchConditions:
    # In any namespace, so that manifests that are moved to another stay confined.
    - name: controller
      expression: "request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':nodefit-controller')"
  variables:
    - name: versions
      expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
{{- end }}

{{- if and (.Values.controller).enabled .Values.admissionPolicy.enabled }}
{{- $on := include "nodefit.controller.enabledJobs" . | fromJson }}
{{- $names := include "nodefit.names" . | fromJson }}
{{- $agentPrefixes := prepend .Values.admissionPolicy.alsoAllow.conditions "nodefit.io/" }}
{{- include "nodefit.controller.confinement" (dict "root" . "name" "nodes" "group" "" "resources" "nodes, nodes/status") }}
    # The right to patch a Node's status also covers its labels and annotations, so RBAC alone cannot take those away.
    - {name: drains, expression: "{{ $on.drains }}"}
    - {name: tests, expression: "{{ $on.acceptance }}"}
    # Each of these is a pair: as it would be, and as it is.
    - {name: meta, expression: "variables.versions.map(o, o.metadata)"}
    - {name: spec, expression: "variables.versions.map(o, o.?spec.orValue({}))"}
    - {name: status, expression: "variables.versions.map(o, o.?status.orValue({}))"}
    - {name: labels, expression: "variables.meta.map(m, m.?labels.orValue({}))"}
    - {name: annotations, expression: "variables.meta.map(m, m.?annotations.orValue({}))"}
    - {name: conditions, expression: "variables.status.map(s, s.?conditions.orValue([]))"}
    - {name: types, expression: "variables.conditions.map(list, list.map(c, c.type))"}
  validations:
    - message: the controller may only update a Node
      reason: Forbidden
      expression: request.operation == 'UPDATE'
    - message: the controller may change no label but nodefit.io/turn, and that only for waves and repairs
      reason: Forbidden
      expression: >-
        variables.labels.all(m, m.all(k, variables.labels[0][?k] == variables.labels[1][?k] ||
        variables.drains && k == 'nodefit.io/turn'))
    - message: the controller may change only the annotations of waves, repairs and tests, and only while those are on
      reason: Forbidden
      expression: >-
        variables.annotations.all(m, m.all(k, variables.annotations[0][?k] == variables.annotations[1][?k] ||
        variables.tests && k == 'nodefit.io/acceptance' ||
        variables.drains && (k.startsWith('nodefit.io/ack.') ||
        k in ['nodefit.io/maintenance', 'nodefit.io/baseline', 'nodefit.io/repair', 'nodefit.io/recheck', 'nodefit.io/accept'])))
    - message: the controller may only set the conditions of maintenance, and turn an agent's conditions Unknown
      reason: Forbidden
      expression: >-
        variables.conditions[0].all(c, c in variables.conditions[1] ||
        variables.drains && c.?reason.orValue('') == 'NodefitMaintenance' &&
        c.type in ['MaintenancePlanned', 'MaintenanceInProgress', 'DrainInProgress', 'Drained'] ||
        c.?reason.orValue('') == 'AgentSilent' && c.status == 'Unknown' && c.type in variables.types[1] &&
        (c.type in {{ toJson $names.conditions }} || {{ toJson $agentPrefixes }}.exists(p, c.type.startsWith(p))))
    - message: the controller may remove only its own conditions
      reason: Forbidden
      expression: variables.conditions[1].all(c, c.type in variables.types[0] || c.?reason.orValue('') == 'NodefitMaintenance')
    - message: the controller may change no metadata but labels and annotations
      reason: Forbidden
      expression: >-
        variables.meta.all(m, m.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion'] ||
        variables.meta[0][?k] == variables.meta[1][?k]))
    - message: the controller may change nothing in the spec but the cordon, and that only for waves and repairs
      reason: Forbidden
      expression: variables.spec.all(m, m.all(k, variables.drains && k == 'unschedulable' || variables.spec[0][?k] == variables.spec[1][?k]))
    - message: the controller may change nothing in the status but conditions
      reason: Forbidden
      expression: variables.status.all(m, m.all(k, k == 'conditions' || variables.status[0][?k] == variables.status[1][?k]))
---
{{ include "nodefit.controller.confinement" (dict "root" . "name" "leases" "group" "coordination.k8s.io") }}
  validations:
    - message: the controller may only hold its own Lease, and free those of the budget
      reason: Forbidden
      expression: >-
        variables.versions.all(o, o.metadata.name == 'nodefit-controller' ||
        request.operation == 'DELETE' && 'nodefit.io/node-uid' in o.metadata.?labels.orValue({}))
---
{{ include "nodefit.controller.confinement" (dict "root" . "name" "configmaps" "group" "") }}
  validations:
    - message: the controller may change only the ConfigMaps of waves
      reason: Forbidden
      expression: variables.versions.all(o, 'nodefit.io/wave' in o.metadata.?labels.orValue({}))
---
{{ include "nodefit.controller.confinement" (dict "root" . "name" "jobs" "group" "batch") }}
    - {name: kinds, expression: "variables.versions.map(o, o.metadata.?labels[?'nodefit.io/job'].orValue(''))"}
  validations:
    - message: the controller may make and change only Jobs with the label nodefit.io/job
      reason: Forbidden
      expression: variables.kinds.all(kind, kind != '')
    - message: the controller may delete only the Jobs of tests, and may run others only for waves and repairs
      reason: Forbidden
      expression: variables.kinds.all(kind, kind == 'acceptance') || {{ $on.drains }} && request.operation != 'DELETE'
{{- end }}

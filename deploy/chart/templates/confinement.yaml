{{- define "nodefit.confinement" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "nodefit.labels" .root | nindent 4 }}
spec: {policyName: {{ .name }}, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels:
    {{- include "nodefit.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [{{ quote .group }}], apiVersions: [{{ .versions | default "v1" }}], operations: [CREATE, UPDATE, DELETE], resources: [{{ .resources }}]}
  matchConditions:
    # In any namespace, so that manifests that are moved to another stay confined.
    - name: agent
      expression: "request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':nodefit')"
  variables:
    - name: node
      expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')"
    - name: versions
      expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
{{- end }}

{{- if .Values.admissionPolicy.enabled }}
{{- $names := include "nodefit.names" . | fromJson }}
{{- $also := .Values.admissionPolicy.alsoAllow }}
{{- /* The default names are always ours, so that agents can clean up after a move away from them. */}}
{{- $joins := prepend $names.pending "readiness.k8s.io/nodefit" | uniq }}
{{- $taints := concat (list "nodefit.io/") $names.failed $also.taints }}
{{- range $joins }}{{ $taints = append $taints (print . "-") }}{{ end }}
{{- $labels := concat (list "nodefit.io/gate." "declared.feature.node.kubernetes.io/") $names.labels $also.labels }}
{{- $conditions := prepend $also.conditions "nodefit.io/" }}
{{- include "nodefit.confinement" (dict "root" . "name" "nodefit-own-node" "group" "" "resources" "nodes, nodes/status") }}
    # Each of these is a pair: as it would be, and as it is.
    - {name: meta, expression: "variables.versions.map(o, o.metadata)"}
    - {name: spec, expression: "variables.versions.map(o, o.?spec.orValue({}))"}
    - {name: status, expression: "variables.versions.map(o, o.?status.orValue({}))"}
    - {name: labels, expression: "variables.meta.map(m, m.?labels.orValue({}))"}
    - {name: annotations, expression: "variables.meta.map(m, m.?annotations.orValue({}))"}
    - {name: taints, expression: "variables.spec.map(s, s.?taints.orValue([]))"}
    - name: foreignTaints
      expression: >-
        variables.taints.map(list, list.filter(t, !(t.key in {{ toJson $joins }}) &&
        !{{ uniq $taints | toJson }}.exists(p, t.key.startsWith(p))))
    - name: foreignConditions
      expression: >-
        variables.status.map(s, s.?conditions.orValue([]).filter(c, !(c.type in {{ toJson $names.conditions }}) &&
        !{{ toJson $conditions }}.exists(p, c.type.startsWith(p))))
  validations:
    - message: an agent may only update the Node that its token is bound to
      reason: Forbidden
      expression: request.operation == 'UPDATE' && request.name == variables.node
    - message: an agent may change only nodefit's labels
      reason: Forbidden
      expression: >-
        variables.labels.all(m, m.all(k, variables.labels[0][?k] == variables.labels[1][?k] ||
        {{ uniq $labels | toJson }}.exists(p, k.startsWith(p))))
    - message: an agent may change no annotation but nodefit.io/state and nodefit.io/history
      reason: Forbidden
      expression: >-
        variables.annotations.all(m, m.all(k, k in ['nodefit.io/state', 'nodefit.io/history'] ||
        variables.annotations[0][?k] == variables.annotations[1][?k]))
    - message: an agent may change only nodefit's taints
      reason: Forbidden
      expression: >-
        [0, 1].all(i, variables.foreignTaints[i].all(t, t in variables.foreignTaints[1 - i]))
    - message: an agent may add a NoExecute taint only for a gate that the chart's config gives that effect
      reason: Forbidden
      expression: >-
        variables.taints[0].all(t, t.effect != 'NoExecute' || t in variables.taints[1] || t.key in {{ toJson $names.evicting }})
    - message: an agent may change only nodefit's conditions
      reason: Forbidden
      expression: >-
        size(variables.foreignConditions[0]) == size(variables.foreignConditions[1]) &&
        [0, 1].all(i, variables.foreignConditions[i].all(c, c in variables.foreignConditions[1 - i]))
    - message: an agent may change no metadata but labels and annotations
      reason: Forbidden
      expression: >-
        variables.meta.all(m, m.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion'] ||
        variables.meta[0][?k] == variables.meta[1][?k]))
    - message: an agent may change nothing in the spec but taints
      reason: Forbidden
      expression: variables.spec.all(m, m.all(k, k == 'taints' || variables.spec[0][?k] == variables.spec[1][?k]))
    - message: an agent may change nothing in the status but conditions
      reason: Forbidden
      expression: variables.status.all(m, m.all(k, k == 'conditions' || variables.status[0][?k] == variables.status[1][?k]))
---
{{ include "nodefit.confinement" (dict "root" . "name" "nodefit-own-leases" "group" "coordination.k8s.io" "resources" "leases") }}
  validations:
    - message: an agent may only take and give back budget slots that its own Node holds and owns
      reason: Forbidden
      expression: >-
        variables.node != '' && variables.versions.all(o,
        o.metadata.name.startsWith('nodefit.') && o.?spec.?holderIdentity.orValue('') == variables.node &&
        size(o.metadata.?ownerReferences.orValue([])) == 1 && o.metadata.ownerReferences.all(r,
        r.apiVersion == 'v1' && r.kind == 'Node' && r.name == variables.node &&
        r.uid == o.metadata.?labels[?'nodefit.io/node-uid'].orValue('')))
    - message: a budget slot must not outlive its Node
      reason: Forbidden
      expression: request.operation == 'DELETE' || !has(object.metadata.finalizers)
---
{{ include "nodefit.confinement" (dict "root" . "name" "nodefit-own-devices" "group" "resource.k8s.io" "versions" `"*"` "resources" "devicetaintrules") }}
  validations:
    # A selector that leaves out the pool would match the devices of every node.
    - message: an agent may only taint one device at a time, in the pool that is named after its own Node
      reason: Forbidden
      expression: >-
        variables.node != '' && variables.versions.all(o, o.spec.?deviceSelector.?pool.orValue('') == variables.node &&
        o.spec.deviceSelector.?driver.orValue('') != '' && o.spec.deviceSelector.?device.orValue('') != '')
    - message: an agent may only give a device nodefit's taint, with the effect NoSchedule
      reason: Forbidden
      expression: >-
        variables.versions.all(o, o.metadata.name.startsWith('nodefit.') && o.spec.taint.effect == 'NoSchedule' &&
        {{ uniq $taints | toJson }}.exists(p, o.spec.taint.key.startsWith(p)))
    - message: a device's taint must not outlive its Node
      reason: Forbidden
      expression: >-
        variables.versions.all(o, size(o.metadata.?ownerReferences.orValue([])) == 1 && o.metadata.ownerReferences.all(r,
        r.apiVersion == 'v1' && r.kind == 'Node' && r.name == variables.node &&
        r.uid == o.metadata.?labels[?'nodefit.io/node-uid'].orValue(''))) &&
        (request.operation == 'DELETE' || !has(object.metadata.finalizers))
---
{{ include "nodefit.confinement" (dict "root" . "name" "nodefit-own-events" "group" "" "resources" "events") }}
  validations:
    - message: an agent may only write nodefit's Events about its own Node
      reason: Forbidden
      expression: >-
        variables.node != '' && variables.versions.all(o, o.?source.?component.orValue('') == 'nodefit' &&
        o.involvedObject.?kind.orValue('') == 'Node' && o.involvedObject.?name.orValue('') == variables.node &&
        o.involvedObject.?uid.orValue('') == variables.node)
{{- end }}

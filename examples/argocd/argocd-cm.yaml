# Merge this key into Argo CD's own ConfigMap. Without it, Argo CD knows no health for an Environment.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: argocd
  labels:
    app.kubernetes.io/part-of: argocd
data:
  resource.customizations.health.joomiz.io_Environment: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the Joomiz operator."}
    end

    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function holds(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end
    local function because(health, name)
      return {status = health, message = (conditions[name] or {}).message}
    end

    if holds("Stalled") then return because("Degraded", "Stalled") end
    if status.phase == "Suspended" then return {status = "Suspended", message = "spec.suspend is true."} end
    if status.phase == "Applying" then return because("Progressing", "Reconciling") end
    if holds("Ready") then return because("Healthy", "Drifted") end
    if (conditions.Ready or {}).reason == "ResourcesAbsent" then return because("Degraded", "Ready") end
    return because("Progressing", "Ready")

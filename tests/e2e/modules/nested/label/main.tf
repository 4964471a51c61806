variable "name" {}

# Written out in full, the last would have 3^20 parts.
locals {
  step0 = lower(var.name)
  step1 = length(local.step0) > 9 ? trimspace(local.step0) : "${local.step0}-"
  step2 = length(local.step1) > 10 ? trimspace(local.step1) : "${local.step1}-"
  step3 = length(local.step2) > 11 ? trimspace(local.step2) : "${local.step2}-"
  step4 = length(local.step3) > 12 ? trimspace(local.step3) : "${local.step3}-"
  step5 = length(local.step4) > 13 ? trimspace(local.step4) : "${local.step4}-"
  step6 = length(local.step5) > 14 ? trimspace(local.step5) : "${local.step5}-"
  step7 = length(local.step6) > 15 ? trimspace(local.step6) : "${local.step6}-"
  step8 = length(local.step7) > 16 ? trimspace(local.step7) : "${local.step7}-"
  step9 = length(local.step8) > 17 ? trimspace(local.step8) : "${local.step8}-"
  step10 = length(local.step9) > 18 ? trimspace(local.step9) : "${local.step9}-"
  step11 = length(local.step10) > 19 ? trimspace(local.step10) : "${local.step10}-"
  step12 = length(local.step11) > 20 ? trimspace(local.step11) : "${local.step11}-"
  step13 = length(local.step12) > 21 ? trimspace(local.step12) : "${local.step12}-"
  step14 = length(local.step13) > 22 ? trimspace(local.step13) : "${local.step13}-"
  step15 = length(local.step14) > 23 ? trimspace(local.step14) : "${local.step14}-"
  step16 = length(local.step15) > 24 ? trimspace(local.step15) : "${local.step15}-"
  step17 = length(local.step16) > 25 ? trimspace(local.step16) : "${local.step16}-"
  step18 = length(local.step17) > 26 ? trimspace(local.step17) : "${local.step17}-"
  step19 = length(local.step18) > 27 ? trimspace(local.step18) : "${local.step18}-"
  step20 = length(local.step19) > 28 ? trimspace(local.step19) : "${local.step19}-"
  first = [local.step20][var.name == "" ? 1 : 0]
}

output "id" {
  value = local.first
}

apiVersion: v2
name: joomiz
description: Finds drift in infrastructure, and applies exactly the plan that you approve
version: 0.1.0
appVersion: 0.1.0
# The first with ValidatingAdmissionPolicy in v1.
kubeVersion: ">= 1.30.0-0"

#!/usr/bin/env bash
# Prints a pull request's comment: the plans of some Kustomize overlays, grouped, each with the id that approves it.
# Fails if a file is invalid, a plan is incomplete, or a policy denies one.
#
# Usage: plan.sh NAMESPACE OVERLAY...
set -euo pipefail
manifests=$(for overlay in "${@:2}"; do
  kubectl kustomize "$overlay" || exit
  echo ---
done)
joomiz plan -n "$1" -f - -o markdown --strict <<<"$manifests"

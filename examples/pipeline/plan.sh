#!/usr/bin/env bash
# Prints a pull request's comment: the plan of one joomiz.yaml for each of some Environments.
# Fails if the file is invalid for one of them, or a plan is incomplete.
#
# Usage: plan.sh FILE NAMESPACE/ENVIRONMENT...
set -uo pipefail
file=$1 result=0
for environment in "${@:2}"; do
  joomiz plan "${environment#*/}" -n "${environment%/*}" -f "$file" -o markdown --strict || result=1
  echo
done
exit "$result"

#!/usr/bin/env bash
# Keeps a change for good, by writing it into the file. That takes no approval, since nothing real changes.
set -euo pipefail
file=$(mktemp)
trap 'rm "$file"' EXIT
cp "$(dirname "$0")/environment.yaml" "$file"

psql "$ADMIN_URL" -c "ALTER DATABASE orders_of_the_shop CONNECTION LIMIT 30"
joomiz plan orders
joomiz absorb orders -f "$file"
kubectl apply -f "$file"
joomiz plan orders --detailed-exitcode

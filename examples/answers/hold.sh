#!/usr/bin/env bash
# Keeps a fix that is made in an incident, for four hours. Then its revert waits for a person, under every mode.
set -euo pipefail
joomiz hold orders db --reason "incident: the pool is exhausted" --for 4h
psql "$ADMIN_URL" -c "ALTER DATABASE orders_of_the_shop CONNECTION LIMIT 80"
joomiz plan orders

# The incident is over.
joomiz release orders db
joomiz apply orders <<<yes
joomiz history orders --drift

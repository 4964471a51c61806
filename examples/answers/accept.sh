#!/usr/bin/env bash
# Stops hearing of a change, by taking it into the record. The file still differs, so a plan still waits.
set -euo pipefail
psql "$ADMIN_URL" -c "ALTER DATABASE orders_of_the_shop CONNECTION LIMIT 40"
joomiz apply orders --refresh-only <<<yes
joomiz drift orders --detailed-exitcode
joomiz plan orders

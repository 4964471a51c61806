# Shared by the demos, which show commands as they run them.

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

bold= plain=
[[ ! -t 1 || -n "${NO_COLOR:-}" ]] || bold=$'\e[1m' plain=$'\e[0m'
say() { printf '\n%s# %s%s\n' "$bold" "$1" "$plain"; }
run() {
  printf '$ %s\n' "$1"
  eval "$1"
}

stop_servers() {
  [[ -z "$servers" ]] || kill "$servers" 2>/dev/null || true
  exec 3>&-
  wait
  rm -rf "$dir"
}

# They last as long as the script, and so does the folder $dir.
start_servers() {
  dir=$(mktemp -d "${TMPDIR:-/tmp}/joomiz-demo.XXXXXX")
  servers=
  end_on_signals stop_servers

  say "Starting etcd, kube-apiserver, kube-controller-manager, PostgreSQL and the operator"
  mkfifo "$dir/in"
  "$root/scripts/playground" serve "$dir/servers" <"$dir/in" >"$dir/out" &
  servers=$!
  exec 3>"$dir/in"
  wait_for "$servers" test -s "$dir/out" || fail "the servers did not start"
  source "$dir/servers/env"
  export PSQL_PAGER=cat PSQLRC=/dev/null
}

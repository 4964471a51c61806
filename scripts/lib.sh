# Shared by the scripts that start servers.

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
bin="$root/.tools/env/bin"

fail() {
  echo "error: $*" >&2
  exit 1
}

# Below the range from which the kernel picks ports, so that only another listener can clash.
free_port() {
  local port
  while port=$((10000 + (RANDOM * 32768 + RANDOM) % 22000)); do
    if ! (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
      echo "$port"
      return
    fi
  done
}

# Repeats a command until it works, for up to two minutes. Gives up as soon as the process is gone.
wait_for() {
  local process=$1 deadline=$((SECONDS + 120))
  shift
  until "$@" >/dev/null 2>&1; do
    kill -0 "$process" 2>/dev/null && ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

# Says `ready`, then lasts until standard input ends or a signal comes. A parent that holds the
# other end of that pipe takes the servers with it, however it ends.
serve_until_hangup() {
  echo ready
  while read -r _; do :; done
}

end_on_signals() {
  # A second signal must not cut the clean-up short.
  trap "trap '' INT TERM HUP PIPE; $1" EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP PIPE
}

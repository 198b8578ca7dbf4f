#!/bin/bash
# The service. It runs the server, and whatever must be done to the data while that is stopped.
# shellcheck source=recipes/postgresql/common.sh
source "$NODE_CONFIG/common.sh"
fresh=$NODE_DATA/postgresql.new

# Puts a whole new database in place. One that is no copy of the same database is kept beside it.
install_fresh() {
  local own=''
  ! has_data || own=$(control 'Database system identifier')
  keep "$NODE_DATA/torn" </dev/null
  if [[ $own && $own != "$(data=$fresh control 'Database system identifier')" ]]; then mv "$data" "$data.$own"; fi
  rm -rf "$data"
  mv "$fresh" "$data"
  rm -f "$NODE_DATA"/{torn,led,rewound}
  sync "$NODE_DATA"
}

create() {
  rm -rf "$fresh"
  initdb --pgdata "$fresh" --username postgres --pwfile "$NODE_CONFIG/postgres-password" --auth scram-sha-256 \
    --encoding UTF8 --locale C.UTF-8 --data-checksums
  install_fresh
  keep "$NODE_DATA/led" <<<"$2"
}

# The data that the node has stays until the copy is whole.
clone() {
  rm -rf "$fresh"
  has_data || rm -rf "$data"
  make_slot "$1"
  pg_basebackup --host "$1" --no-password --pgdata "$fresh" --checkpoint fast --slot "n$NODE_INDEX" --no-manifest
  install_fresh
  keep "$NODE_DATA/followed" <<<"$2"
}

# Drops the writes that the primary lacks. The primary shows its new timeline to pg_rewind only after a checkpoint.
rewind() {
  local arguments=(--target-pgdata "$data" --source-server "host=$1" --no-ensure-shutdown) trial
  remote "$1" <<<CHECKPOINT
  if ! trial=$(LC_ALL=C pg_rewind "${arguments[@]}" --dry-run 2>&1); then
    echo "$trial"
    clone "$@"
  elif [[ $trial != *'no rewind required'* ]]; then
    keep "$NODE_DATA/torn" </dev/null
    pg_rewind "${arguments[@]}"
    mv "$NODE_DATA/torn" "$NODE_DATA/rewound"
  fi
  keep "$NODE_DATA/followed" <<<"$2"
}

server() {
  local buffers limit name highest timeline
  buffers=$(awk "BEGIN { printf \"%d\", $NODE_MEMORY_GB * 10.24 * $SHARED_BUFFERS_PERCENT + 1 }")
  local options=(-D "$data" -c "config_file=$NODE_CONFIG/postgresql.conf" -c "hba_file=$NODE_CONFIG/pg_hba.conf"
    -c "max_connections=$MAX_CONNECTIONS" -c "shared_buffers=${buffers}MB")
  # A promotion that was cut short leaves the files of unused timelines last, and a replica would try to follow those.
  for timeline in $(printf '%s\n' "$data"/pg_wal/*.history | sort --reverse | sed 's|.*/||'); do
    [[ $(content "$data/pg_wal/$timeline") == '# unused' ]] || break
    rm "$data/pg_wal/$timeline"
  done
  if [[ -e $run/lead ]]; then
    rm -f "$data/standby.signal"
  else
    touch "$data/standby.signal"
    # A replica refuses to start with a lower limit than its primary has.
    while read -r limit _ highest; do
      name=${limit/xact/transaction}
      (($(postgres -C "$name" "${options[@]}") >= highest)) || options+=(-c "$name=$highest")
    done < <(LC_ALL=C pg_controldata "$data" | grep '^max_.* setting:')
  fi
  exec postgres "${options[@]}"
}

# await PROCESS SIGNAL: waits for a process, or for a group, and sends it the signal once it is to stop.
await() {
  while kill -0 -- "$1" 2>/dev/null; do
    if [[ $is_stopping == true || -e $run/restart ]]; then
      kill "-$2" -- "$1" 2>/dev/null || true
      sleep 0.005
    else
      wait "${1#-}" || true
    fi
  done
}

is_stopping=false
trap 'is_stopping=true' TERM INT
trap : USR1
trap 'rm -f "$PGPASSFILE"' EXIT

command -v postgres >/dev/null || fail "PostgreSQL is not installed"
rm -rf "$run"
mkdir "$run"
write_passfile
# After a reboot, another process can have the id of the last server.
if kill -0 "$(head -1 "$data/postmaster.pid" 2>/dev/null)" 2>/dev/null; then rm "$data/postmaster.pid"; fi
# Only the hooks attach a replica, or promote one. A primary that has merely crashed goes on at once.
if [[ $NODE_PRIMARY == "$NODE_ADDRESS" && $(content "$NODE_DATA/led") == "$NODE_TERM" ]]; then
  set_role_primary
  touch "$run/lead"
else
  set_role_replica ''
fi
put "$run/pid" <<<$$

while [[ $is_stopping == false ]]; do
  rm -f "$run/restart"
  if [[ -e $run/task ]]; then
    touch "$run/busy"
    read -r task address term <"$run/task"
    set -m
    "$task" "$address" "$term" &
    set +m
    await -$! KILL
    rm -f "$run/task" "$run/final"
    find_programs
  elif has_data; then
    server &
    process=$!
    await $process INT
    [[ -e $run/restart ]] || { [[ $is_stopping == true ]] && exit 0; } || fail "the server has ended"
    touch "$run/busy"
    if [[ $(control 'Database cluster state') == 'shut down' ]]; then
      # A replica has the last record once its position is past that record's start.
      location=$(control 'Latest checkpoint location')
      put "$run/final" <<<$(((0x${location%/*} << 32) + 0x${location#*/} + 1))
    fi
  else
    touch "$run/busy"
    sleep 0.1
  fi
done

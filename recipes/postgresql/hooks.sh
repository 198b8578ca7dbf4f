#!/bin/bash
# The hooks. The first argument says which is to run.
# shellcheck source=recipes/postgresql/common.sh
source "$NODE_CONFIG/common.sh"

# A replica that cannot stream from a primary which is up for this many seconds copies the whole database again.
patience=60

# eventually WHY COMMAND...: repeats a command until it succeeds, and gives up before the agent does.
eventually() {
  until "${@:2}"; do
    ((SECONDS < 25)) || fail "$1"
    sleep 0.01
  done
}

holds() { [[ $(sql <<<"SELECT $1" 2>/dev/null) == t ]]; }
is_ready() { (cd "$run" && exec pg_isready --quiet --host /proc/self/cwd --timeout 8); }
# A server that has been rewound accepts no connection until it has streamed from its primary, so it is told by a signal.
is_ready_after_reload() { pg_ctl reload --silent --pgdata "$data" 2>/dev/null && is_ready; }
is_promoted() { [[ $(remote "$1" <<<'SELECT NOT pg_is_in_recovery()') == t ]]; }

# The role changes by one hook at a time, also if an agent has ended and has left its hook running.
lock() {
  eventually "the service is not up yet" test -s "$run/pid"
  exec 9>"$run/lock"
  flock "$@" 9
}

has_stopped() { [[ ! -e $run/restart ]] || { kill -USR1 "$(<"$run/pid")" && false; }; }
restart() { touch "$run/restart" && eventually "the server does not stop" has_stopped; }

# ask_for TASK ADDRESS: has serve.sh stop the server and do a task, unless it is doing one for this term.
ask_for() {
  [[ $(content "$run/task") != *" $2 $NODE_TERM" ]] || return 0
  end_task
  put "$run/task" <<<"$1 $2 $NODE_TERM"
  ! has_data || restart
}

end_task() {
  [[ -e $run/task ]] || return 0
  rm -f "$run/task"
  restart
}

is_idle() { [[ ! -e $run/task ]]; }

detach() {
  set_role_replica
  end_task
  has_data || return 0
  eventually "the server is starting" is_ready_after_reload
  eventually "it still copies its primary" holds \
    "pg_is_in_recovery() AND current_setting('primary_conninfo') = '' AND NOT EXISTS (SELECT FROM pg_stat_wal_receiver)"
}

# A replica stops replaying when its primary has raised a limit such as max_connections. It starts with the new value.
restart_if_paused() {
  holds "pg_get_wal_replay_pause_state() <> 'not paused'" || return 0
  restart
  fail "it restarts with its primary's limits"
}

# Prints the position of a detached replica once it has replayed all that it has. It then looks for more WAL ten times a
# second, and finds none.
replayed() {
  restart_if_paused
  sql <<'SQL'
DO $$
DECLARE
  last pg_lsn;
  since timestamptz := clock_timestamp();
BEGIN
  LOOP
    PERFORM pg_stat_clear_snapshot();
    ASSERT pg_get_wal_replay_pause_state() = 'not paused', 'its replay has paused';
    IF last IS DISTINCT FROM pg_last_wal_replay_lsn() THEN
      last := pg_last_wal_replay_lsn();
      since := clock_timestamp();
    END IF;
    EXIT WHEN clock_timestamp() - since > '250 ms'
      AND EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'RecoveryRetrieveRetryInterval');
    PERFORM pg_sleep(0.01);
  END LOOP;
END $$;
SELECT pg_last_wal_replay_lsn() - '0/0';
SQL
}

# Gives the next timeline the number of the term. Two nodes could otherwise each begin a timeline with the same number,
# and pg_rewind would take them for one. PostgreSQL takes the first number that has no history file.
skip_timelines() {
  local timeline file
  for ((timeline = $(control "Latest checkpoint's TimeLineID") + 1; timeline < NODE_TERM; timeline++)); do
    printf -v file '%s/pg_wal/%08X.history' "$data" $timeline
    [[ -e $file ]] || keep "$file" <<<'# unused'
  done
}

# The user, its database and the passwords are set on the primary, and reach the replicas with its data.
set_logins() {
  local wanted
  wanted=$(cat "$NODE_CONFIG"/{password,postgres-password} | sha256sum)
  [[ $wanted != "$(content "$run/passwords")" ]] || return 0
  sql --set "user=$APP_USER" --set "database=$APP_DATABASE" <<'SQL'
\set own `cat "$NODE_CONFIG/password"`
\set postgres `cat "$NODE_CONFIG/postgres-password"`
SET synchronous_commit = local;
SET log_statement = none;
SET log_min_duration_statement = -1;
SET log_min_error_statement = panic;
SELECT format('CREATE ROLE %I LOGIN', :'user') WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = :'user') \gexec
SELECT format('CREATE DATABASE %I OWNER %I', :'database', :'user')
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'database') \gexec
ALTER ROLE :"user" PASSWORD :'own';
ALTER ROLE postgres PASSWORD :'postgres';
SQL
  put "$run/passwords" <<<"$wanted"
}

# A slot keeps WAL for ever, so only the members have one.
tend_slots() {
  local peer names=''
  for peer in $NODE_PEERS; do [[ ${peer%%=*} == "$NODE_INDEX" ]] || names+=${names:+,}n${peer%%=*}; done
  sql >/dev/null <<SQL
SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
WHERE slot_name ~ '^n[0-9]+\$' AND NOT active AND slot_name <> ALL ('{$names}'::name[]);
SQL
}

case $1 in
health)
  if is_ready; then
    [[ ! -e $run/busy || -e $run/restart || -e $run/task ]] || rm -f "$run/busy"
  else
    [[ -e $run/busy ]] || fail "the server accepts no connections"
  fi ;;

position)
  if [[ -e $run/task ]]; then
    fail "it is copying its primary's data"
  elif [[ -e $NODE_DATA/torn ]]; then
    fail "its data was being rewound, and must be copied from a primary"
  elif ! has_data; then
    echo 0
  elif [[ -e $run/lead ]]; then
    sql <<<"SELECT pg_current_wal_flush_lsn() - '0/0'"
  elif [[ -e $run/final ]]; then
    content "$run/final"
  elif [[ $(<"$run/role.conf") == *primary_conninfo* ]]; then
    sql <<<"SELECT pg_last_wal_replay_lsn() - '0/0'"
  else
    replayed
  fi ;;

promote)
  lock
  set_role_primary
  rm -f "$run/final"
  if ! has_data; then
    [[ ! -e $NODE_DATA/torn ]] || fail "its data was being rewound, and must be copied from a primary"
    [[ ! -e $NODE_DATA/led && ! -e $NODE_DATA/followed ]] || fail "its database's folder is gone; put that back"
    touch "$run/lead"
    ask_for create -
    eventually "it is creating the database" is_idle
  elif [[ ! -e $run/lead && $(content "$NODE_DATA/led") == "$NODE_TERM" ]]; then
    # No other node has led meanwhile, so this one goes on with its timeline.
    touch "$run/lead"
    restart
  elif [[ ! -e $run/lead ]]; then
    end_task
    eventually "the server is starting" is_ready
    skip_timelines
    sql <<<'SELECT pg_reload_conf(); SELECT pg_promote(false) WHERE pg_is_in_recovery()' >/dev/null
    eventually "it is being promoted" holds 'NOT pg_is_in_recovery()'
    keep "$NODE_DATA/led" <<<"$NODE_TERM"
    rm -f "$run/passwords"
    touch "$run/lead"
  fi
  # The zone counts on it that a replica which is left out confirms nothing from here on.
  is_in_force() {
    holds "pg_reload_conf() AND NOT pg_is_in_recovery() AND current_setting('synchronous_standby_names') = '$(synchronous_names)'
      AND NOT EXISTS (SELECT FROM pg_stat_replication WHERE sync_priority > 0 AND application_name <> ALL ('{$(confirmers)}'::text[]))"
  }
  eventually "the server is starting, or ALTER SYSTEM has set synchronous_standby_names" is_in_force ;;

demote)
  lock
  # The shutdown has little left to write after a checkpoint, during which clients go on. There is time for one only
  # when the role is handed over by plan.
  [[ -z $NODE_PRIMARY ]] || timeout 15 bash "$0" checkpoint || true
  rm -f "$run/lead"
  set_role_replica
  restart ;;
checkpoint)
  sql <<<CHECKPOINT ;;

follow)
  lock
  if [[ -z $NODE_PRIMARY ]]; then
    detach
    exit
  fi
  # The zone knows that a confirmer has no write which its primary lacks.
  if [[ $(content "$NODE_DATA/followed") != "$NODE_TERM" && ,$(confirmers), != *,n$NODE_INDEX,* ]] || ! has_data; then
    is_promoted "$NODE_PRIMARY" || fail "its primary is not promoted yet"
    if ! has_data || [[ -e $NODE_DATA/rewound ]]; then
      ask_for clone "$NODE_PRIMARY"
    elif is_idle; then
      detach
      replayed >/dev/null
      ask_for rewind "$NODE_PRIMARY"
    else
      ask_for rewind "$NODE_PRIMARY"
    fi
    eventually "it is copying its primary's data" is_idle
    [[ $(content "$NODE_DATA/followed") == "$NODE_TERM" ]] || fail "it could not copy its primary's data"
    has_data || fail "it could not copy its primary's data"
  fi
  rm -f "$run/final" "$NODE_DATA/led"
  make_slot "$NODE_PRIMARY"
  set_role_replica "$NODE_PRIMARY"
  eventually "the server is starting" is_ready_after_reload
  rm -f "$NODE_DATA/rewound"
  sql >/dev/null <<'SQL'
SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name ~ '^n[0-9]+$' AND NOT active;
SQL
  [[ $(content "$NODE_DATA/followed") == "$NODE_TERM" ]] || keep "$NODE_DATA/followed" <<<"$NODE_TERM" ;;

caught-up)
  if [[ -e $run/lead ]]; then
    tend_slots
    set_logins
  elif holds "EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')"; then
    rm -f "$run/stalled"
    holds "latest_end_lsn - pg_last_wal_replay_lsn() < 64e6 AND NOT pg_is_wal_replay_paused() FROM pg_stat_wal_receiver" ||
      { restart_if_paused && fail "it is over 64 MB behind"; }
  elif [[ $(<"$run/role.conf") != *"host=$NODE_PRIMARY "* ]] || ! is_idle || ! is_promoted "$NODE_PRIMARY"; then
    rm -f "$run/stalled"
    fail "it does not stream from a primary"
  else
    replay=$(sql <<<'SELECT pg_last_wal_replay_lsn()')
    [[ $replay == "$(content "$run/stalled")" ]] || put "$run/stalled" <<<"$replay"
    if (($(date +%s) - $(stat --format %Y "$run/stalled") > patience)); then
      lock --nonblock
      rm "$run/stalled"
      [[ $(<"$run/role.conf") != *"host=$NODE_PRIMARY "* ]] || ask_for clone "$NODE_PRIMARY"
    fi
    fail "it does not stream from its primary"
  fi ;;

init)
  set_logins ;;

reload)
  write_passfile
  has_data && is_idle || exit 0
  # The server would ignore files that have a mistake, and then fail to start with them.
  mistake=$(sql <<'SQL'
SELECT format('%s in extra_config: %s', coalesce(name, 'a line'), error) FROM pg_file_settings
WHERE error IS NOT NULL AND NOT EXISTS (SELECT FROM pg_settings s WHERE s.name = pg_file_settings.name AND context = 'postmaster')
UNION ALL SELECT format('a line in extra_hba: %s', error) FROM pg_hba_file_rules WHERE error IS NOT NULL LIMIT 1;
SQL
  )
  [[ -z $mistake ]] || fail "$mistake; deploy the setting without that mistake"
  sql <<<'SELECT pg_reload_conf()' >/dev/null
  [[ ! -e $run/lead ]] || set_logins ;;

# The load of a drill.
write)
  sql <<<"SET client_min_messages = error; BEGIN; CREATE TABLE IF NOT EXISTS drill (record bigint); INSERT INTO drill VALUES ($RECORD); COMMIT" ;;
read)
  sql <<<'SELECT record FROM drill' ;;
esac

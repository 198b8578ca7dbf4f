#!/bin/bash
# The service and its hooks. The first argument says which is to run.
#
# WAIT counts every replica that copies the primary, so only confirmers may. Each has a user of its own there. Any other
# replica copies a confirmer, as the user `learner`. A primary that lacks confirmers refuses writes, and admits learners.
set -euo pipefail
umask 077
run=$NODE_DATA/run

# This file exists from a node's promotion until it follows another. Such a node has every write that it has taken.
led=$NODE_DATA/led

# Redis counts its offset from 0 after a restart. So a position also has a generation, which each promotion raises.
# That is stored as a function, which is replicated and which no client's FLUSHALL deletes.
offsets=$((1 << 46))

fail() { echo "$*" >&2 && exit 1; }
put() { cat >"$1.$$" && mv "$1.$$" "$1"; }
digest() { sha256sum | cut -c-64; }
secret() { digest <"$NODE_CONFIG/$1"; }
accepts() { echo "#$(printf %s "$1" | digest)"; }

# ask [COMMAND...]: runs a command, or those on standard input, as this node's administrator.
ask() { REDISCLI_AUTH=$(<"$run/token") redis-cli -e -h "$NODE_ADDRESS" -p "$REDIS_PORT" --user admin "$@"; }

# tell COMMAND...: runs several commands, of which each must succeed and answer in one line. redis-cli's exit status
# shows neither an error nor that it could not connect.
tell() {
  local answers
  answers=$(printf '%s\n' "$@" | ask)
  [[ ! $answers =~ (^|$'\n')(ERR|LOADING|NO[A-Z]+|READONLY|BUSY|OOM|MISCONF)\ [^$'\n']* ]] || fail "${BASH_REMATCH[0]}"
  [[ $(grep -c . <<<"$answers") == "$#" ]] || fail "Redis does not answer"
}

# peer ADDRESS USER COMMAND...: runs a command on another node, as one of its replicas would.
peer() { REDISCLI_AUTH=$(secret replication) timeout 2 redis-cli -e -h "$1" -p "$REDIS_PORT" --user "$2" "${@:3}" 2>/dev/null; }

look() { info=$(ask INFO replication persistence); }
fact() { if [[ $info =~ $'\n'$1:([^$'\r']*) ]]; then echo "${BASH_REMATCH[1]}"; fi; }

generation() {
  local answer
  answer=$(ask FCALL_RO noderepo_generation 0 2>&1) || { [[ $answer == *'Function not found'* ]] && answer=0; } || fail "$answer"
  echo "$answer"
}

lock() { exec 9>"$run/lock" && flock "$@" 9; }

eventually() {
  until "${@:2}"; do
    ((SECONDS < 25)) || fail "$1"
    sleep 0.02
  done
}

clients_rules() {
  echo "on resetpass #$(secret password) #$(secret password-alternate) ~* &* +@all -@admin -function|flush -function|restore"
}
replicas_rules() {
  echo "on resetpass $(accepts "$(secret replication)") $(accepts "$(secret replication-alternate)") +psync +replconf +ping +role"
}
confirmer_users() { for confirmer in $NODE_CONFIRMERS; do echo "n${confirmer%%=*}"; done; }
replica_users() { ask ACL USERS | sed -n '/^\(n[0-9]*\|learner\)$/p'; }

# admit USER...: lets just these users copy this node, and ends the connections of all others.
admit() {
  local user users rules commands=()
  users=$(replica_users)
  rules=$(replicas_rules)
  for user in $users; do [[ " $* " == *" $user "* ]] || commands+=("ACL DELUSER $user"); done
  for user; do commands+=("ACL SETUSER $user $rules"); done
  tell PING "${commands[@]}"
}

refuse_writes() { tell 'CONFIG SET min-replicas-to-write 1000' 'CLIENT KILL USER default'; }

# Makes a primary take writes if enough of its confirmers copy it, and admit learners otherwise.
guard_writes() {
  local needed users online
  read -r needed users <"$run/quorum"
  online=$(ask CLIENT LIST TYPE replica | grep -c ' user=n[0-9]' || true)
  # shellcheck disable=SC2086
  if ((needed == 0)); then
    admit $users learner
    tell 'CONFIG SET min-replicas-to-write 0'
  elif ((online >= needed)); then
    admit $users
    tell "CONFIG SET min-replicas-to-write $needed"
  else
    [[ $(ask CONFIG GET min-replicas-to-write) == *1000 ]] || refuse_writes
    admit $users learner
  fi
}

# A replica of a port on which nothing listens takes no writes, and keeps its offset.
detach() { rm -f "$run"/{quorum,sources} && tell 'REPLICAOF 127.0.0.1 1'; }

# Copies the first of the sources that lets this node in.
attach() {
  local user sources source role
  read -r user sources <"$run/sources"
  for source in $sources; do
    role=$(peer "$source" "$user" ROLE) || continue
    [[ $role == master* || $role == *$'\nconnected\n'* ]] || continue
    # Redis would keep a link to the same source, although that is for another user.
    [[ $(ask CONFIG GET masteruser) == *$'\n'"$user" ]] || tell 'REPLICAOF 127.0.0.1 1'
    tell "CONFIG SET masteruser $user masterauth $(secret replication)" "REPLICAOF $source $REDIS_PORT"
    return
  done
  return 1
}

# After a full copy, the log on disk is the old one until it has been rewritten.
has_whole_log() {
  look
  [[ $(fact loading) == 0 && $(fact aof_rewrite_scheduled) == 0 && ! -e $NODE_DATA/appendonlydir/temp-appendonly.aof.incr ]]
}

case $1 in
serve)
  rm -rf "$run"
  mkdir "$run"
  head -c 32 /dev/urandom | digest >"$run/token"
  # A log that was begun after a full copy, and never finished, is of no use.
  rm -f "$NODE_DATA"/appendonlydir/temp-* "$NODE_DATA"/temp-*
  printf '%s\n' "$(<"$NODE_CONFIG/redis.conf")" 'replicaof 127.0.0.1 1' \
    "maxmemory $(awk "BEGIN { printf \"%d\", $NODE_MEMORY_GB * 10.24 * $MAXMEMORY_PERCENT + 1 }")mb" \
    "user admin on $(accepts "$(<"$run/token")") ~* &* +@all" "user default $(clients_rules)" >"$run/redis.conf"
  exec redis-server "$run/redis.conf" ;;

health)
  look
  [[ $(fact loading) == 0 || ! -e $led ]] || fail "it is loading its data" ;;

position)
  look
  [[ $(fact loading) == 0 ]] || fail "it is loading its data"
  before=$(generation)
  look
  offset=$(fact master_repl_offset)
  [[ $(generation) == "$before" ]] || fail "it is loading its data"
  if [[ $offset != 0 || $(fact role) == master || $(fact master_link_status) == up || $before == 0 ]]; then
    echo $((before * offsets + offset))
  elif [[ -e $led ]]; then
    echo $(((before + 1) * offsets - 1))
  elif [[ $NODE_IS_FORCED == true || -e $run/may-lack-writes ]]; then
    touch "$run/may-lack-writes"
    echo $((before * offsets))
  else
    fail "it has restarted, and does not know how much it has until it has copied a primary again"
  fi ;;

promote)
  lock
  look
  if [[ $(fact role) != master ]]; then
    detach
    eventually "it is writing its log" has_whole_log
    before=$(generation)
    if [[ $before == 0 ]]; then
      [[ ! -e $NODE_DATA/has-data ]] || fail "its log is gone; put that back"
    elif [[ $(fact master_repl_offset) == 0 && ! -e $led && ! -e $run/may-lack-writes ]]; then
      fail "it has restarted since it was chosen, and its log may be an older one"
    fi
    admit
    touch "$led" && sync "$NODE_DATA"
    refuse_writes
    tell 'REPLICAOF NO ONE'
  fi
  if [[ ! -e $run/promoted ]]; then
    before=$(generation)
    code="redis.register_function{function_name='noderepo_generation', flags={'no-writes', 'allow-stale', 'allow-oom'},"
    code+=" callback=function() return $((before + 1)) end}"
    tell 'CONFIG SET min-replicas-to-write 0' "FUNCTION LOAD REPLACE \"#!lua name=noderepo\\n$code\""
    refuse_writes
  fi
  touch "$run/promoted" "$NODE_DATA/has-data"
  put "$run/quorum" <<<"$NODE_SYNCHRONOUS $(confirmer_users | xargs)"
  guard_writes
  # Writes go on as soon as the confirmers have come over, which takes them a moment.
  for _ in {1..20}; do
    [[ $NODE_CONFIRMERS && $(ask CONFIG GET min-replicas-to-write) == *1000 ]] || break
    sleep 0.02
    guard_writes
  done ;;

demote)
  lock
  refuse_writes
  detach
  rm -f "$run/promoted" ;;

follow)
  lock
  if [[ -z $NODE_PRIMARY ]]; then
    detach
    exit
  fi
  rm -f "$led" "$run"/{may-lack-writes,promoted} && sync "$NODE_DATA"
  admit learner
  if [[ " $NODE_CONFIRMERS" == *" $NODE_INDEX="* ]]; then
    put "$run/sources" <<<"n$NODE_INDEX $NODE_PRIMARY"
  else
    put "$run/sources" <<<"learner $(for confirmer in $NODE_CONFIRMERS; do echo -n "${confirmer#*=} "; done)$NODE_PRIMARY"
  fi
  eventually "neither its primary nor a confirmer lets it in" attach ;;

caught-up)
  look
  if [[ $(fact role) == master ]]; then
    ! lock --nonblock || [[ ! -e $run/quorum ]] || guard_writes
  elif [[ $(fact master_link_status) != up ]]; then
    [[ $(fact master_sync_in_progress) == 1 ]] || ! lock --nonblock || [[ ! -e $run/sources ]] || attach || true
    fail "it has no link to a primary"
  else
    has_whole_log || fail "it is writing its log"
  fi ;;

reload)
  lock
  users=$(replica_users)
  # shellcheck disable=SC2086
  admit $users
  tell "ACL SETUSER default $(clients_rules)" "CONFIG SET masterauth $(secret replication)" ;;

# The load of a drill.
write)
  look
  [[ $(fact role) == master ]] || fail "it is no primary"
  answers=$(printf '%s\n' "SADD drill $RECORD" "WAIT $NODE_SYNCHRONOUS 4000" |
    REDISCLI_AUTH=$(<"$NODE_CONFIG/password") redis-cli -h "$NODE_ADDRESS" -p "$REDIS_PORT")
  [[ $answers =~ ^1$'\n'([0-9]+)$ ]] || fail "$answers"
  ((BASH_REMATCH[1] >= NODE_SYNCHRONOUS)) || fail "too few replicas have confirmed it" ;;
read)
  ask SMEMBERS drill ;;
esac

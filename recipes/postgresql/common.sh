#!/bin/bash
# What the service and its hooks share.
#
# serve.sh owns the server's process. The hooks tell it what to do through the files in the folder `run`:
#   role.conf   The settings of the node's role.
#   lead        The server is to start as a primary.
#   task        What is to be done to the data before the server starts again, and from which address.
#   restart     The server, or the task, is to be stopped.
#   busy        The server is away on purpose, so the node counts as healthy.
#   final       The position of a primary that has shut down cleanly.
# These outlast a start:
#   led         The term in which the node was promoted, until it follows another.
#   followed    The term in which the node's data was last known to be a prefix of the primary's.
#   torn        A rewind has begun to change the data, and has not finished.
#   rewound     The data has been rewound, and is not whole until the node has streamed from that primary.
# shellcheck disable=SC2034
set -euo pipefail
umask 077
data=$NODE_DATA/postgresql
run=$NODE_DATA/run
export PGDATABASE=postgres PGCONNECT_TIMEOUT=3 PGCLIENTENCODING=UTF8

has_data() { [[ -s $data/PG_VERSION && ! -e $NODE_DATA/torn ]]; }

# Debian's own commands are wrappers that take long to start, so the programs of the data's version come first.
find_programs() {
  local major=$MAJOR_VERSION folder
  [[ ! -s $data/PG_VERSION ]] || major=$(<"$data/PG_VERSION")
  [[ $major != 0 ]] || major='[1-9][0-9]'
  for folder in /usr/pgsql-$major/bin /usr/lib/postgresql/$major/bin; do
    [[ ! -x $folder/postgres ]] || PATH=$folder:$PATH
  done
}
find_programs

fail() { echo "$*" >&2 && exit 1; }

# sql [ARGUMENT...]: runs the statements on standard input in this node's server.
sql() { (cd "$run" && exec psql --host /proc/self/cwd --no-psqlrc --quiet --tuples-only --no-align --set ON_ERROR_STOP=1 "$@"); }

# remote ADDRESS: does the same in another node's.
remote() { psql --host "$1" --no-password --no-psqlrc --quiet --tuples-only --no-align --set ON_ERROR_STOP=1; }

# put FILE: replaces a file by standard input. keep does the same so that it survives a power cut.
put() { cat >"$1.$$" && mv "$1.$$" "$1"; }
keep() { cat >"$1.new" && sync "$1.new" && mv "$1.new" "$1" && sync "${1%/*}"; }
content() { [[ ! -e $1 ]] || echo "$(<"$1")"; }

control() { LC_ALL=C pg_controldata "$data" | sed -n "s/^$1: *//p"; }

write_passfile() {
  local password
  password=$(<"$NODE_CONFIG/postgres-password")
  password=${password//\\/\\\\}
  put "$PGPASSFILE" <<<"*:*:*:postgres:${password//:/\\:}"
}

# The confirmers by the names under which they connect, with commas between.
confirmers() {
  local confirmer names=''
  for confirmer in $NODE_CONFIRMERS; do names+=${names:+,}n${confirmer%%=*}; done
  echo "$names"
}

# A name that no node has keeps a primary from acknowledging anything.
synchronous_names() {
  local names
  names=$(confirmers)
  ((NODE_SYNCHRONOUS == 0)) || echo "ANY $NODE_SYNCHRONOUS (${names:-nobody})"
}

set_role_primary() { put "$run/role.conf" <<<"synchronous_standby_names = '$(synchronous_names)'"; }

# set_role_replica [ADDRESS]: without an address, the replica copies no node.
set_role_replica() {
  local settings="synchronous_standby_names = 'nobody'"
  [[ -z ${1:-} ]] || settings+="
primary_conninfo = 'host=$1 port=$PGPORT user=postgres application_name=n$NODE_INDEX connect_timeout=3'
primary_slot_name = 'n$NODE_INDEX'"
  put "$run/role.conf" <<<"$settings"
}

# Makes this node's slot on the server at an address, unless that has one that it can use.
make_slot() {
  remote "$1" >/dev/null <<SQL
SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = 'n$NODE_INDEX' AND wal_status = 'lost';
SELECT pg_create_physical_replication_slot('n$NODE_INDEX', true)
WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = 'n$NODE_INDEX');
SQL
}

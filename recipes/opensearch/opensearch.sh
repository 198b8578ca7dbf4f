#!/bin/bash
# The service and its hooks, for data nodes and for cluster managers. The first argument says which is to run.
set -euo pipefail
name=$NODE_CLUSTER-$NODE_INDEX

# OpenSearch writes to its config folder, so that is kept with the data.
config=$NODE_DATA/config

bracketed() { if [[ $1 == *:* ]]; then echo "[$1]"; else echo "$1"; fi; }

# ask METHOD PATH [JSON]: prints this node's answer, and fails unless that is a success.
ask() {
  curl --silent --show-error --fail-with-body --globoff --noproxy '*' --request "$1" ${3:+--data "$3"} \
    --header 'Content-Type: application/json' "http://$(bracketed "$NODE_ADDRESS"):$HTTP_PORT/$2"
}

# OpenSearch reads this list whenever it looks for the managers, so their moves need no restart.
list_managers() {
  local members=$NODE_PEERS member
  [[ $ROLES == cluster_manager ]] || members=$(grep -F ".$MANAGERS " "$NODE_HOSTS_FILE" | cut -d' ' -f1)
  for member in $members; do echo "$(bracketed "${member#*=}"):$MANAGERS_PORT"; done >"$config/seeds.$$"
  mv "$config/seeds.$$" "$config/unicast_hosts.txt"
}

own_settings() {
  echo "cluster.name: '$NODE_APPLICATION'"
  echo "node.name: '$name'"
  echo "node.roles: [$ROLES]"
  echo "node.attr.leaving-$NODE_INDEX-$NODE_CLUSTER: 'true'"
  # Only the first members may found a cluster, and they do so only once.
  if [[ $ROLES == cluster_manager && $NODE_IS_NEWCOMER == false && ! -e $NODE_DATA/joined ]]; then
    echo cluster.initial_cluster_manager_nodes:
    for peer in $NODE_PEERS; do echo "- $NODE_CLUSTER-${peer%%=*}"; done
  fi
  # Mapped index files need more maps than Linux allows by default.
  (($(</proc/sys/vm/max_map_count) >= 262144)) || echo 'node.store.allow_mmap: false'
  [[ ! -d $1/plugins/opensearch-security ]] || echo 'plugins.security.disabled: true'
}

# keep_shards_away VALUE: with true, shards leave this node. Each node has its own setting, so that none overwrites another's.
exclusion=cluster.routing.allocation.exclude.leaving-$NODE_INDEX-$NODE_CLUSTER
keep_shards_away() { ask PUT _cluster/settings "{\"persistent\": {\"$exclusion\": $1}}" >/dev/null; }

is_staying() { [[ " $NODE_STAYING_PEERS" == *" $NODE_INDEX="* ]]; }
health() { ask GET '_cluster/health?cluster_manager_timeout=2s'; }
has_no_vote() { [[ $(ask GET '_cluster/state/metadata?filter_path=**.voting_config_exclusions') == *"\"$1\""* ]]; }

case $1 in
serve)
  program=$(PATH=$PATH:/usr/share/opensearch/bin command -v opensearch) || { echo "opensearch is not installed" && exit 1; }
  home=$(dirname "$(dirname "$(realpath "$program")")")
  [[ -d $home/jdk ]] || OPENSEARCH_JAVA_HOME=$(dirname "$(dirname "$(realpath "$(PATH=${program%/*}:$PATH command -v java)")")")
  if [[ -d $home/config ]]; then defaults=$home/config; else defaults=/etc/opensearch; fi
  mkdir -p "$config" "$NODE_LOGS/tmp"
  rm -f "$NODE_DATA/recovered" "$config"/seeds.*
  cat "$defaults/log4j2.properties" >"$config/log4j2.properties"
  grep -Ev 'Xm[sx]|Xlog|HeapDump|ErrorFile' "$defaults/jvm.options" >"$config/jvm.options"
  { cat "$NODE_CONFIG/opensearch.yml" && own_settings "$home"; } >"$config/opensearch.yml"
  list_managers
  # OpenSearch cannot start with a keystore that a power cut has damaged, and makes one where there is none.
  rm -f "$config"/opensearch.keystore*
  heap=$(awk "BEGIN { heap = $NODE_MEMORY_GB * 512; printf \"%d\", heap < 31744 ? heap : 31744 }")
  export OPENSEARCH_JAVA_HOME OPENSEARCH_PATH_CONF=$config OPENSEARCH_TMPDIR=$NODE_LOGS/tmp
  OPENSEARCH_JAVA_OPTS="-Xms${heap}m -Xmx${heap}m $JAVA_OPTIONS" exec "$program" ;;
health)
  list_managers
  ask GET '' >/dev/null ;;

# The hooks of a data node.
has-shards)
  state=$(health)
  [[ ! -e $NODE_DATA/recovered ]] || exit 0
  # An earlier node with this index may have been drained.
  if is_staying; then keep_shards_away null; fi
  # A new node stands in for another only once every shard has all its copies. One that was restarted waits only for the
  # copies that can be made, since another node may be gone.
  is_idle='"initializing_shards":0,.*"delayed_unassigned_shards":0,"number_of_pending_tasks":0,"number_of_in_flight_fetch":0'
  [[ $state == *'"green"'* || (-e $NODE_DATA/joined && $state == *'"yellow"'* && $state =~ $is_idle) ]] ||
    { echo "some shards lack copies" && exit 1; }
  touch "$NODE_DATA/joined" "$NODE_DATA/recovered" ;;
is-green)
  # A node whose retirement was cancelled takes shards again.
  if [[ -e $NODE_DATA/draining ]] && is_staying; then keep_shards_away null && rm "$NODE_DATA/draining"; fi
  [[ $(health) == *'"green"'* ]] || { echo "the cluster is not green" && exit 1; } ;;
flush)
  ask POST _flush ;;
drain)
  touch "$NODE_DATA/draining"
  keep_shards_away true
  shards=$(ask GET "_cat/allocation/$name?h=shards")
  [[ ${shards// /} == 0 ]] || { echo "it still has ${shards// /} shards" && exit 1; }
  [[ $(health) == *'"green"'* ]] ;;

# The hooks of a manager.
has-manager)
  health >/dev/null
  # An earlier member with this index may have been forgotten.
  if is_staying && has_no_vote "$name"; then ask DELETE '_cluster/voting_config_exclusions?wait_for_removal=false'; fi
  touch "$NODE_DATA/joined" ;;
role)
  if [[ $(ask GET '_cat/cluster_manager?h=node&local=true') == "$name" ]]; then echo primary; else echo replica; fi ;;
forget)
  # The list takes only ten members, so those that have left before are cleared from it first.
  gone=$NODE_CLUSTER-$GONE_INDEX
  has_no_vote "$gone" || ask DELETE '_cluster/voting_config_exclusions?wait_for_removal=false'
  ask POST "_cluster/voting_config_exclusions?node_names=$gone&timeout=20s" ;;

# The load of a drill.
write)
  if [[ ! -e $NODE_LOGS/has-index ]]; then
    ask PUT drill '{"settings": {"number_of_shards": 4, "max_result_window": 1000000}}' || ask GET drill
    touch "$NODE_LOGS/has-index"
  fi
  ask PUT "drill/_doc/$RECORD?timeout=3s" '{}' ;;
read)
  ask POST drill/_refresh >/dev/null
  hits=$(ask GET 'drill/_search?size=1000000&filter_path=hits.hits._id')
  grep -o '[0-9]\+' <<<"$hits" || true ;;
esac

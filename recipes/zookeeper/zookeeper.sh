#!/bin/bash
# The service and its hooks. The first argument says which. A member's id is its index plus one.
set -euo pipefail
id=$((NODE_INDEX + 1))

# ZooKeeper rewrites this file, which names the latest list of members, and so it is kept with the data.
config=$NODE_DATA/config/zoo.cfg

bracketed() { if [[ $1 == *:* ]]; then echo "[$1]"; else echo "$1"; fi; }

# member ID ADDRESS ROLE: prints a line for the list of members.
member() { echo "server.$1=$(bracketed "$2"):$PEER_PORTS:$3;$(bracketed "$2"):$CLIENT_PORT"; }

# ask WORD: prints this member's answer to a four-letter word.
ask() { { echo "$1" >&3 && cat <&3; } 3<>"/dev/tcp/$NODE_ADDRESS/$CLIENT_PORT"; }

# A member has a mode only once it is in step with a leader.
mode() { ask srvr | sed -n 's/^Mode: //p'; }

votes() { [[ $(ask conf) =~ server\.$1=[^[:space:]]*:participant ]]; }

# Runs the commands on standard input. The client's exit status does not show whether they have succeeded.
client() {
  { echo "addauth digest $(<"$NODE_CONFIG/super")" && cat; } |
    java -Xmx128m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=off \
      org.apache.zookeeper.ZooKeeperMain -server "$(bracketed "$NODE_ADDRESS"):$CLIENT_PORT"
}

# A newcomer lists itself as an observer, so that it cannot make a quorum with others that know no better.
first_members() {
  local peer role
  for peer in $NODE_PEERS; do
    if [[ $NODE_IS_NEWCOMER == true && ${peer%%=*} == "$NODE_INDEX" ]]; then role=observer; else role=participant; fi
    member $((${peer%%=*} + 1)) "${peer#*=}" $role
  done
}

# put FILE: replaces a file by standard input, so that a power cut leaves either the old one or the new.
put() { cat >"$1.new" && sync "$1.new" && mv "$1.new" "$1"; }

case $1 in
serve)
  mkdir -p "${config%/*}"
  echo $id | put "$NODE_DATA/myid"
  # The folder may have another path than at the last start.
  members=${config%/*}/$(sed -n 's|^dynamicConfigFile=.*/||p' "$config" 2>/dev/null || true)
  # A newcomer takes over the cluster's list, which lacks it until it has a vote. It could not start with that list.
  if ! grep -qs "^server\.$id=" "$members"; then
    members=$config.dynamic
    first_members | put "$members"
  fi
  digest=$(sha1sum <"$NODE_CONFIG/super" | cut -c-40 | tr a-f A-F | basenc --base16 --decode | base64)
  printf '%s\n' "$(<"$NODE_CONFIG/zoo.cfg")" "DigestAuthenticationProvider.superDigest=super:$digest" \
    "dynamicConfigFile=$members" | put "$config"
  heap=$(awk "BEGIN { printf \"%d\", $NODE_MEMORY_GB * 512 }")
  # A power cut can take a new member's first snapshot. Its log then has all there is, and may be replayed alone.
  if [[ -e $NODE_DATA/has-snapshot ]]; then is_new=false; else is_new=true; fi
  # A member that rejoins always gets a whole snapshot, which it syncs. One that only had its log truncated would keep the
  # writes that it had missed in a file that is not synced, and would serve without them after a power cut.
  exec java "-Xmx${heap}m" -XX:+ExitOnOutOfMemoryError -Dzookeeper.forceSnapshotSync=true \
    -Dzookeeper.snapshot.trust.empty=$is_new org.apache.zookeeper.server.quorum.QuorumPeerMain "$config" ;;
health)
  [[ $(ask ruok) == imok ]] ;;
caught-up)
  [[ $(mode) ]] || { echo "it is not in step with a leader" && exit 1; }
  # ZooKeeper does not sync the snapshots that it takes by itself.
  sync "$NODE_DATA"/version-2/{snapshot.*,}
  touch "$NODE_DATA/has-snapshot"
  votes $id || client <<<"reconfig -add $(member $id "$NODE_ADDRESS" participant)"
  votes $id ;;
role)
  if [[ $(mode) == leader ]]; then echo primary; else echo replica; fi ;;
forget)
  gone=$((GONE_INDEX + 1))
  # A member that is out of step lists no members at all, and so does not list itself.
  votes $id
  if votes $gone; then client <<<"reconfig -remove $gone"; fi
  members=$(ask conf)
  [[ $members == *"server.$id="* && $members != *"server.$gone="* ]] ;;
read)
  listing=$(printf 'sync /\nls /\n' | client)
  [[ $listing == *zookeeper\]* ]]
  grep -o 'drill-[0-9]*' <<<"$listing" | cut -d- -f2 || true ;;
esac

#!/bin/sh
# The service and its hooks. The first argument says which.
set -eu
url() { case $1 in *:*) echo "http://[$1]:$2" ;; *) echo "http://$1:$2" ;; esac; }
client=$(url "$NODE_ADDRESS" "$CLIENT_PORT")
peer=$(url "$NODE_ADDRESS" "$PEER_PORT")
cluster='' others=''
for member in $NODE_PEERS; do
  cluster=${cluster:+$cluster,}n${member%%=*}=$(url "${member#*=}" "$PEER_PORT")
  [ "${member%%=*}" = "$NODE_INDEX" ] || others=${others:+$others,}$(url "${member#*=}" "$CLIENT_PORT")
done
ask() { endpoints=$1; shift; ETCDCTL_API=3 etcdctl --endpoints "$endpoints" "$@"; }
# The columns of `endpoint status` differ between versions of etcd, and the names of its fields do not.
field() { echo "$status" | sed -n "s/^\"$1\" : //p"; }

case $1 in
serve)
  # A member that has data ignores the initial cluster that is given here.
  if [ "$NODE_IS_NEWCOMER" = true ]; then state=existing; else state=new; fi
  # After a lost quorum, SURVIVOR names the index of the one member that goes on alone. That happens only once.
  alone=
  if [ "$SURVIVOR" != "$NODE_INDEX" ]; then
    rm -f "$NODE_DATA/survived"
  elif [ ! -e "$NODE_DATA/survived" ]; then
    touch "$NODE_DATA/survived"
    # An old file that is deployed again must not split a cluster that has its quorum.
    ask "$others" get quorum >/dev/null 2>&1 || alone=--force-new-cluster
  fi
  exec etcd $alone --name "n$NODE_INDEX" --data-dir "$NODE_DATA/etcd" \
    --auto-compaction-retention "$COMPACTION" --quota-backend-bytes $((QUOTA_GB << 30)) \
    --listen-client-urls "$client" --advertise-client-urls "$client" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" \
    --initial-cluster "$cluster" --initial-cluster-state "$state" --initial-cluster-token "$NODE_APPLICATION" ;;
join)
  # A learner has no vote, so a newcomer that never starts does not raise the majority that the others need.
  ask "$others" member list | grep -qF " $peer," ||
    ask "$others" member add "n$NODE_INDEX" --learner --peer-urls "$peer" ;;
caught-up)
  # etcd refuses to promote a learner that is still behind the leader.
  status=$(ask "$client" endpoint status --write-out fields)
  [ "$(field IsLearner)" = false ] || ask "$others" member promote "$(printf %x "$(field MemberID)")"
  # A linearizable read is answered only by a member that has all that is committed.
  ask "$client" get caught-up ;;
role)
  status=$(ask "$client" endpoint status --write-out fields)
  if [ "$(field Leader)" = "$(field MemberID)" ]; then echo primary; else echo replica; fi ;;
forget)
  members=$(ask "$client" member list)
  id=$(echo "$members" | grep -F " $(url "$GONE_ADDRESS" "$PEER_PORT")," | cut -d, -f1)
  [ -z "$id" ] || ask "$client" member remove "$id" ;;
write)
  ask "$client" put "drill/$RECORD" x ;;
read)
  keys=$(ask "$client" get drill/ --prefix --keys-only)
  echo "$keys" | cut -d/ -f2 ;;
esac

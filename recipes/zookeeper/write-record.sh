#!/bin/bash
# Creates the znode of one record of a drill. This speaks ZooKeeper's protocol, since its client takes a second to start.
set -euo pipefail

# These print the escapes that printf turns into 32-bit numbers, into a string, and into a message.
numbers() { for number; do printf '\\x%02x' $((number >> 24 & 255)) $((number >> 16 & 255)) $((number >> 8 & 255)) $((number & 255)); done; }
string() { numbers ${#1} && printf %s "$1"; }
send() { printf '%b' "$(numbers "$(printf %b "$1" | wc -c)")$1" >&3; }

exec 3<>"/dev/tcp/$NODE_ADDRESS/$CLIENT_PORT"
# A new session with a timeout of 4 s, and a password of 16 zeros.
send "$(numbers 0 0 0 4000 0 0 16 0 0 0 0)\\x00"
[[ $(head -c 41 <&3 | wc -c) == 41 ]]
# Request 1 creates a lasting znode with no data, which anyone may use. Request 2 closes the session.
send "$(numbers 1 1)$(string "/drill-$RECORD")$(numbers 0 1 31)$(string world)$(string anyone)$(numbers 0)"
send "$(numbers 2 -11)"
# The answer has its length, its request, a transaction in two numbers, and an error code.
read -r _ request _ _ error < <(head -c 20 <&3 | od -An -td4 --endian=big -w20)
[[ $request == 1 && $error == 0 ]]

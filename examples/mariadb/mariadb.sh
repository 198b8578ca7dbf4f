#!/bin/sh
# This script runs the server, its hooks and the drill's load. The first argument chooses one.
set -eu
umask 077
PATH=$PATH:/usr/sbin
data=$NODE_DATA/mariadb

fail() {
  echo "$*" >&2
  exit 1
}

# This prints the hash that mysql_native_password stores, so no password has to be quoted in SQL.
password_hash() {
  [ -s "$1" ] || fail "The password in $1 is empty."
  sha1sum <"$1" | cut -c1-40 | tr a-f A-F | basenc --base16 --decode | sha1sum | cut -c1-40 | tr a-f A-F
}

account_sql() {
  current=$(password_hash "$NODE_CONFIG/password")
  alternate=$(password_hash "$NODE_CONFIG/alternate")
  login="IDENTIFIED VIA mysql_native_password USING '*$current' OR mysql_native_password USING '*$alternate'"
  # GRANT reads an underscore in a database's name as a wildcard.
  pattern=$(echo "$DB_NAME" | sed 's/_/\\_/g')
  cat <<SQL
CREATE DATABASE IF NOT EXISTS \`$DB_NAME\`;
CREATE USER IF NOT EXISTS '$DB_USER'@'%' $login;
ALTER USER '$DB_USER'@'%' $login;
GRANT ALL ON \`$pattern\`.* TO '$DB_USER'@'%';
SQL
}

# The directory gets its name only once it is complete, so an interrupted first start begins again.
create_data() {
  rm -rf "$data.new"
  mariadb-install-db --no-defaults --datadir="$data.new" --tmpdir="$NODE_DATA/tmp" \
    --skip-test-db --skip-name-resolve --auth-root-authentication-method=socket --auth-root-socket-user="$(id -un)" >&2
  sync --file-system "$data.new"
  mv "$data.new" "$data"
  sync "$NODE_DATA"
}

# The server knows its own system user through the socket, and asks for no password.
as_admin() (
  cd "$data"
  exec mariadb --no-defaults --socket=mariadb.sock --user="$(id -un)" --batch --skip-column-names "$@"
)

as_client() {
  MYSQL_PWD=$(cat "$NODE_CONFIG/password") mariadb --no-defaults --protocol=tcp --host="$NODE_ADDRESS" \
    --port="$SQL_PORT" --user="$DB_USER" --connect-timeout=3 --batch --skip-column-names "$@" "$DB_NAME"
}

drill_table='CREATE TABLE IF NOT EXISTS drill (record BIGINT PRIMARY KEY) ENGINE=InnoDB'

case $1 in
serve)
  for name in "$DB_NAME" "$DB_USER"; do
    case $name in
    '' | *[!A-Za-z0-9_]*) fail "The name '$name' may have only letters, digits and underscores." ;;
    esac
  done
  # The server deletes all temporary tables in its tmpdir when it starts, so it must not share one.
  mkdir -p "$NODE_DATA/tmp"
  [ -d "$data" ] || create_data
  account_sql >"$NODE_DATA/account.sql"
  pool_mb=$(awk "BEGIN { printf \"%d\", $NODE_MEMORY_GB * 1024 * $BUFFER_POOL_PERCENT / 100 }")
  exec mariadbd --defaults-file="$NODE_CONFIG/my.cnf" --datadir="$data" --tmpdir="$NODE_DATA/tmp" \
    --init-file="$NODE_DATA/account.sql" --innodb-buffer-pool-size="${pool_mb}M"
  ;;
health)
  # An administrator can still connect when clients have used up max_connections.
  as_admin --execute='SELECT 1'
  ;;
reload)
  sql=$(account_sql)
  printf '%s\n' "$sql" | as_admin
  ;;
write)
  as_client --execute="$drill_table; INSERT IGNORE INTO drill VALUES ($RECORD)"
  ;;
read)
  as_client --execute="$drill_table; SELECT record FROM drill"
  ;;
*)
  fail "There is no action '$1'."
  ;;
esac

# Sourced by .ci/run. Starts a throw-away PostgreSQL, which stops when the shell ends.
# It listens only on a socket in a private folder, and the tests find it by STEELYARD_TEST_POSTGRESQL.

newest_postgresql() {
  { compgen -G "/usr/lib/postgresql/*/bin/pg_ctl" || true; } | sort -V | tail -n 1
}

# PostgreSQL refuses to run as root.
as_cluster_owner() {
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

stop_postgresql() {
  as_cluster_owner "$PG_CTL" stop --silent --pgdata "$CLUSTER/data" --mode immediate || true
  rm -rf "$CLUSTER"
}

if [ -z "$(newest_postgresql)" ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql >/dev/null
fi

PG_CTL=$(newest_postgresql)
if [ -n "$PG_CTL" ]; then
  CLUSTER=$(mktemp -d /tmp/steelyard-postgresql.XXXXXX) # A socket's path must be short.
  trap stop_postgresql EXIT
  [ "$(id -u)" != 0 ] || chown postgres "$CLUSTER"
  as_cluster_owner "$PG_CTL" initdb --silent --pgdata "$CLUSTER/data" \
    -o "--username steelyard --auth trust --encoding UTF8 --locale C.UTF-8 --no-sync"
  as_cluster_owner "$PG_CTL" start --silent --pgdata "$CLUSTER/data" --log "$CLUSTER/log" \
    -o "-c listen_addresses= -c unix_socket_directories=$CLUSTER -c fsync=off"
  export STEELYARD_TEST_POSTGRESQL="postgresql://steelyard@/postgres?host=$CLUSTER"
else
  echo "The tests on PostgreSQL will skip: install Debian's package postgresql to run them."
fi

# tinyrec on HBase. See docs/cluster.md. Settings go in a file named .env, beside this one.
name: tinyrec

x-any: &any
  pull_policy: never # the images are built here, and nobody else's may stand in
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-image: &image
  context: ..
  dockerfile: compose/Dockerfile
  network: ${BUILD_NETWORK:-default}

x-store: &store
  TINYREC_STORE: hbase://thrift:9090

x-serving: &serving
  <<: *store
  TINYREC_HOST: 0.0.0.0
  TINYREC_LOG_FORMAT: json
  TINYREC_LOG_REQUESTS:

# Empty, and so unset, until there is a password.
x-sales: &sales
  TINYREC_DATABASE: ${DATABASE_PASSWORD:+mysql://tinyrec:${DATABASE_PASSWORD}@mariadb/tinyrec}
  TINYREC_REDIS: ${DATABASE_PASSWORD:+redis://redis}
  TINYREC_KAFKA:

x-logs: &logs
  type: bind
  source: ${LOGS:-/dev/null}
  target: /logs
  read_only: true
  bind: { create_host_path: false }

x-checks: &checks
  interval: 3s
  timeout: 5s
  start_period: 3m

x-server: &server
  <<: *any
  image: tinyrec-serve
  read_only: true
  tmpfs: [/tmp]
  healthcheck:
    <<: *checks
    test: [CMD, curl, --silent, --fail-with-body, --noproxy, "*", "http://127.0.0.1:8080/readyz"]

x-recall: &recall
  <<: *server
  environment:
    <<: *serving
    TINYREC_METRICS_PORT: 8080
    TINYREC_CACHE:
  depends_on:
    thrift: { condition: service_healthy }

x-database: &database
  <<: *any
  profiles: [sales, events]
  image: tinyrec-databases
  read_only: true
  tmpfs: [/tmp]

x-intake: &intake
  <<: *any
  image: tinyrec-serve
  env_file: [{ path: sales.env, required: false }]
  environment:
    <<: [*store, *sales]
  depends_on:
    mariadb: { condition: service_healthy }

services:
  hbase:
    <<: *any
    image: tinyrec-hadoop
    build: { <<: *image, target: hadoop }
    hostname: hbase
    command: hadoop org.apache.hadoop.hbase.master.HMaster start
    environment:
      HADOOP_OPTS: -Xmx${HBASE_HEAP:-2g} -Dtinyrec.log.level=INFO
    volumes: [hbase:/opt/cluster/data]
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      # Only that the region server listens. The gateway's check reads a row.
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/16020"]

  thrift:
    <<: *any
    image: tinyrec-hadoop
    command: hadoop org.apache.hadoop.hbase.thrift.ThriftServer start
    environment:
      HADOOP_OPTS: -Xmx1g -Dtinyrec.log.level=INFO
    depends_on:
      hbase: { condition: service_healthy }
    healthcheck:
      <<: *checks
      # Under a prefix with no tables, so that a damaged build cannot keep the next from starting.
      test: [CMD, tinyrec, doctor, --store, "hbase://127.0.0.1:9090/health"]
      interval: 10s
      timeout: 20s

  build: &build
    <<: *any
    image: tinyrec-hadoop
    restart: "no"
    entrypoint: [build]
    env_file: [{ path: build.env, required: false }]
    environment:
      <<: [*store, *sales]
      TINYREC_RUNNER: hadoop
      LOGS: ${LOGS:-}
    volumes:
      - hbase:/opt/cluster/data # HBase adopts the files that the loader writes here
      - mixer:/home/tinyrec/tinyrec-data # the database, unless it is MariaDB
      - *logs
    depends_on:
      thrift: { condition: service_healthy }

  refresh:
    <<: *build
    restart: unless-stopped
    entrypoint: [tinyrec, build, --every, "${REBUILD_EVERY:-1h}"]
    healthcheck:
      <<: *checks
      test: [CMD, pgrep, -f, "tinyrec build"]
    depends_on:
      build: { condition: service_completed_successfully, required: false }
      thrift: { condition: service_healthy }
      mariadb: { condition: service_healthy, required: false }

  recall_item:
    <<: *recall
    command: tinyrec serve recall_item

  recall_user:
    <<: *recall
    command: tinyrec serve recall_user

  mixer:
    <<: *server
    build: { <<: *image, target: serve }
    command: python /opt/tinyrec/start_mixer.py
    environment:
      <<: [*serving, *sales]
      TINYREC_REBUILD_EVERY: never # `refresh` does it, through Hadoop
      TINYREC_SPILL_DIR: tinyrec-data # for Build now, since /tmp is memory
      TINYREC_RULES_COPY: copies
      TINYREC_RETAIN:
      TINYREC_RECALL_ITEM: recall_item:50051
      TINYREC_RECALL_USER: recall_user:50052
      TINYREC_WORKERS:
      TINYREC_CACHE:
      TINYREC_Q2_HEADER:
      TINYREC_DEADLINE:
      TINYREC_MAX_REQUESTS:
      TINYREC_API_KEY:
      TINYREC_SERVER_KEY:
      TINYREC_EVENT_RATE:
      TINYREC_EVENT_WORKERS:
      TINYREC_DEMO_SHOP:
      TINYREC_ALLOW_ORIGIN:
      TINYREC_ALLOW_HOST:
      TINYREC_ADMIN_TOKEN:
      TINYREC_PEOPLE_PER_ADDRESS:
      TINYREC_TRUST_NETWORK:
      TINYREC_PUBLISHED_HOST: ${MIXER_HOST:-127.0.0.1} # beyond loopback, callers need keys
    volumes:
      - mixer:/home/tinyrec/tinyrec-data # all mixers share the secrets, and a SQLite database
      - /home/tinyrec/copies # each has its own copy of the rules and the catalog
      - *logs # Build now reads them again
    stop_grace_period: 15s
    depends_on:
      # Not required, or a log that cannot be built would keep the last good build from being served.
      build: { condition: service_completed_successfully, required: false }
      recall_item: { condition: service_healthy }
      recall_user: { condition: service_healthy }
      mariadb: { condition: service_healthy, required: false }
      kafka: { condition: service_healthy, required: false }

  proxy:
    <<: *server
    image: tinyrec-proxy
    build: { <<: *image, target: proxy }
    command: start-proxy
    environment:
      MIXER_PORT: ${MIXER_PORT:-8080}
      TINYREC_DEADLINE: ${TINYREC_DEADLINE:-1}
    ports: ["${MIXER_HOST:-127.0.0.1}:${MIXER_PORT:-8080}:${MIXER_PORT:-8080}"]
    stop_signal: SIGUSR1 # it lets requests finish
    healthcheck:
      <<: *checks
      test: curl --silent --fail-with-body --unix-socket /tmp/proxy.sock --noproxy '*' localhost/healthz
      retries: 60 # or `up --wait` would fail while it replaces the only mixer
    depends_on: [mixer]

  mariadb:
    <<: *database
    build: { <<: *image, target: databases }
    command: start-mariadb --innodb-buffer-pool-size=${MARIADB_MEMORY:-512M} --innodb-log-file-size=512M
    environment:
      DATABASE_PASSWORD:
    volumes: [mariadb:/var/lib/mysql]
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      test: MYSQL_PWD=$$DATABASE_PASSWORD mariadb --no-defaults --socket=/tmp/mariadb.sock -u tinyrec -e "SELECT 1"

  redis:
    <<: *database
    # Nothing is saved, since a mixer writes it all again. Only the project's network reaches it.
    command: [redis-server, --save, "", --protected-mode, "no"]
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, ping]

  kafka:
    <<: *any
    profiles: [events]
    image: tinyrec-kafka
    build: { <<: *image, target: kafka }
    hostname: kafka
    command: start-kafka /opt/kafka /var/lib/kafka kafka 9092 9093
    environment:
      KAFKA_HEAP:
    volumes: [kafka:/var/lib/kafka]
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/kafka/9092"]

  worker:
    <<: *any
    profiles: [events]
    image: tinyrec-serve
    read_only: true
    command: tinyrec events work --kafka kafka:9092 --log-format json
    environment: *sales
    depends_on:
      mariadb: { condition: service_healthy }
      kafka: { condition: service_healthy }

  # For `docker compose run --rm tinyrec sales load ...` and the like. `up` never starts it.
  tinyrec:
    <<: *intake
    profiles: [commands]
    restart: "no"
    entrypoint: [tinyrec]

  follow:
    <<: *intake
    profiles: [follow]
    command: tinyrec sales follow

volumes:
  hbase:
  kafka:
  mariadb:
  mixer:

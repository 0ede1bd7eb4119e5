# tinyrec and PostgreSQL, for a small shop. See docs/cluster.md. Settings go in a file named .env,
# and tinyrec's own options in one named tinyrec.env, both beside this one.
name: tinyrec-light

x-any: &any
  pull_policy: never # the images are built here, and nobody else's may stand in
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  read_only: true
  tmpfs: [/tmp]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-image: &image
  context: ../..
  dockerfile: compose/Dockerfile
  network: ${BUILD_NETWORK:-default}

x-checks: &checks
  interval: 3s
  timeout: 5s
  start_period: 3m

services:
  # All of `tinyrec serve`: the mixer, the recall services, the event worker and the rebuilds.
  mixer:
    <<: *any
    image: tinyrec-serve
    build: { <<: *image, target: serve }
    command: tinyrec serve
    env_file: [{ path: tinyrec.env, required: false }]
    environment:
      TINYREC_DATABASE: postgresql://tinyrec@/tinyrec?host=/run/postgresql
      TINYREC_HOST: 0.0.0.0
      TINYREC_LOG_FORMAT: json
      TINYREC_PUBLISHED_HOST: ${MIXER_HOST:-127.0.0.1} # beyond loopback, callers need keys
    volumes:
      - mixer:/home/tinyrec/tinyrec-data # the store and the secrets
      - socket:/run/postgresql
    ports: ["${MIXER_HOST:-127.0.0.1}:${MIXER_PORT:-8080}:8080"]
    stop_grace_period: 20s
    healthcheck:
      <<: *checks
      test: [CMD, curl, --silent, --fail-with-body, --noproxy, "*", "http://127.0.0.1:8080/readyz"]
    depends_on:
      postgresql: { condition: service_healthy }

  postgresql:
    <<: *any
    image: tinyrec-postgresql
    build: { <<: *image, target: postgresql }
    command: start-postgresql -c shared_buffers=${POSTGRESQL_MEMORY:-256MB}
    network_mode: none
    shm_size: 256m # for parallel queries
    volumes:
      - postgresql:/var/lib/postgresql
      - socket:/run/postgresql
    stop_signal: SIGINT # SIGTERM would wait for every client to leave
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      test: [CMD, /usr/lib/postgresql/15/bin/psql, --quiet, --command, SELECT 1]

volumes:
  mixer:
  postgresql:
  socket:

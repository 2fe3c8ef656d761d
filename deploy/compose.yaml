# Three nodes on one machine, with credentials and without TLS. In this directory:
#
#   (umask 077; set -C; printf 'FLOTILLA_CLUSTER_KEY=%s\nFLOTILLA_TOKEN=%s\n' $(openssl rand -hex 32) $(openssl rand -hex 32) > .env)
#   docker compose up --build --wait
name: flotilla

x-node: &node
  image: flotilla
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 1g # a node keeps within three quarters of it
  memswap_limit: 1g
  ulimits:
    nofile: 262144
    core: 0

# Secrets are variables: a mounted file keeps its owner and mode, so the node's user could not read a private one.
x-settings: &settings
  FLOTILLA_JOIN: flotilla-1,flotilla-2,flotilla-3
  FLOTILLA_EXPECT: "3"
  FLOTILLA_CLUSTER_KEY: ${FLOTILLA_CLUSTER_KEY:?write .env as the top of compose.yaml shows}
  FLOTILLA_ADMIN_TOKEN: &token ${FLOTILLA_TOKEN:?write .env as the top of compose.yaml shows}
  FLOTILLA_TOKEN: *token # for the CLI, under docker compose exec

# Peers dial a node by its service's name. NATS clients are told its published port.
services:
  flotilla-1:
    <<: *node
    build: # for all three
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      <<: *settings
      FLOTILLA_NAME: flotilla-1
      FLOTILLA_ADVERTISE: flotilla-1
      FLOTILLA_NATS_ADVERTISE: 127.0.0.1:4222
    ports: ["127.0.0.1:4222:4222", "127.0.0.1:5672:5672", "127.0.0.1:9090:9090", "127.0.0.1:9324:9324"]
    volumes: ["data-1:/var/lib/flotilla"]

  flotilla-2:
    <<: *node
    environment:
      <<: *settings
      FLOTILLA_NAME: flotilla-2
      FLOTILLA_ADVERTISE: flotilla-2
      FLOTILLA_NATS_ADVERTISE: 127.0.0.1:4223
    ports: ["127.0.0.1:4223:4222", "127.0.0.1:5673:5672", "127.0.0.1:9091:9090", "127.0.0.1:9325:9324"]
    volumes: ["data-2:/var/lib/flotilla"]

  flotilla-3:
    <<: *node
    environment:
      <<: *settings
      FLOTILLA_NAME: flotilla-3
      FLOTILLA_ADVERTISE: flotilla-3
      FLOTILLA_NATS_ADVERTISE: 127.0.0.1:4224
    ports: ["127.0.0.1:4224:4222", "127.0.0.1:5674:5672", "127.0.0.1:9092:9090", "127.0.0.1:9326:9324"]
    volumes: ["data-3:/var/lib/flotilla"]

volumes:
  data-1:
  data-2:
  data-3:

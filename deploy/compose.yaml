# A fleet on one machine: PostgreSQL, three nodes and HAProxy. See docs/how-to/fleet.md.
#
#   printf 'OEELM_TOKEN=%s\nPOSTGRES_PASSWORD=%s\n' $(openssl rand -hex 24) $(openssl rand -hex 24) > .env
#   docker compose up --build
name: oeelm-fleet

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, where the default driver grows without end

x-node: &node
  <<: *service
  build: {context: .., target: server}
  cap_drop: [ALL]
  environment:
    OEELM_TOKEN: ${OEELM_TOKEN:?write OEELM_TOKEN=<a random string> to deploy/.env}
    OEELM_DATABASE_URL: postgresql://oeelm@postgres/oeelm
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?write POSTGRES_PASSWORD=<a random string> to deploy/.env}
  depends_on: [postgres] # a node waits for its database by itself

services:
  postgres:
    <<: *service
    image: postgres:15
    environment:
      POSTGRES_USER: oeelm
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]

  # For another node, add it here and to both lists in compose-nodes.cfg.
  node1: *node
  node2: *node
  node3: *node

  router:
    <<: *service
    image: haproxy:2.6
    cap_drop: [ALL]
    command: [haproxy, -f, /etc/oeelm/haproxy.cfg, -f, /etc/oeelm/nodes.cfg]
    ports: ["127.0.0.1:${SERVER_PORT:-8000}:8000"]
    volumes:
      - ./chart/haproxy.cfg:/etc/oeelm/haproxy.cfg:ro
      - ./compose-nodes.cfg:/etc/oeelm/nodes.cfg:ro

volumes:
  database:

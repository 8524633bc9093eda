# The server, a simulated robot, Prometheus and Grafana. See docs/how-to/deployment.md.
#
#   echo "OEELM_TOKEN=$(openssl rand -hex 24)" > .env
#   docker compose up --build
name: oeelm

x-token: &token
  OEELM_TOKEN: ${OEELM_TOKEN:?write OEELM_TOKEN=<a random string> to docker/.env}

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, where the default driver grows without end

services:
  oeelm:
    <<: *service
    build: {context: .., target: server}
    environment: *token
    ports: ["127.0.0.1:${SERVER_PORT:-8000}:8000"]
    volumes: ["models:/data"]
    stop_grace_period: 1m # for a checkpoint of every model

  robot:
    <<: *service
    build: {context: .., target: robot}
    command: [demo, --url, "http://oeelm:8000", --model, demo]
    environment: *token
    depends_on:
      oeelm: {condition: service_healthy}

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.2
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    secrets: [oeelm_token]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - metrics:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:13.1.0
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      # Whoever reaches the port may look. There is no account, so there is no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/oeelm.json
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus]

  # docker compose run --build --rm test
  test:
    profiles: [test]
    build: {context: .., target: test}
    environment:
      <<: *token
      CI: "true"
      STACK_OEELM_URL: http://oeelm:8000
      STACK_PROMETHEUS_URL: http://prometheus:9090
      STACK_GRAFANA_URL: http://grafana:3000
    depends_on:
      oeelm: {condition: service_healthy}
      prometheus: {condition: service_started}
      grafana: {condition: service_started}

secrets:
  oeelm_token: {environment: OEELM_TOKEN}

volumes:
  models:
  metrics:

# Two gateways on one PostgreSQL, behind a load balancer on 127.0.0.1:7420 (HTTP) and :7421 (gRPC).
name: toolgate

x-gateway: &gateway
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    TOOLGATE_STORE: postgres://toolgate@postgres/toolgate?sslmode=disable
    TOOLGATE_ALLOWED_HOSTS: localhost
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    AGENT_TOKEN: ${AGENT_TOKEN:?choose a token of at least 16 characters}
    OPERATOR_TOKEN: ${OPERATOR_TOKEN:?choose a token of at least 16 characters}
  depends_on:
    postgres: {condition: service_healthy}
  init: true
  cap_drop: [ALL]
  restart: unless-stopped
  # Longer than --drain-timeout: a kill leaves running writes unknown.
  stop_grace_period: 11m

services:
  gateway-1:
    <<: *gateway
    volumes: ["gateway-1:/var/lib/toolgate", "./toolgate.yaml:/etc/toolgate/toolgate.yaml:ro"]

  gateway-2:
    <<: *gateway
    volumes: ["gateway-2:/var/lib/toolgate", "./toolgate.yaml:/etc/toolgate/toolgate.yaml:ro"]

  balancer:
    image: haproxy:3.2-alpine
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7421:7421"]
    depends_on: [gateway-1, gateway-2]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: toolgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, toolgate]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  gateway-1:
  gateway-2:
  postgres:

# A server, two workers and PostgreSQL. docs/deployment.md says how to make the .env file.
name: tracejudge

x-tracejudge: &tracejudge
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres:
      condition: service_healthy

x-environment: &environment
  TRACEJUDGE_DATABASE_URL: postgresql://tracejudge@postgres/tracejudge
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
  TRACEJUDGE_ENCRYPTION_KEY: ${TRACEJUDGE_ENCRYPTION_KEY:?Set it in .env}
  TRACEJUDGE_METRICS_KEY: ${TRACEJUDGE_METRICS_KEY:-}
  TRACEJUDGE_PUBLIC_URL: ${TRACEJUDGE_PUBLIC_URL:-http://127.0.0.1:8484}

services:
  server:
    <<: *tracejudge
    command: [serve, --quiet, --no-judging]
    environment:
      <<: *environment
      TRACEJUDGE_API_KEY: ${TRACEJUDGE_API_KEY:?Set it in .env}
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    ports: ["127.0.0.1:8484:8484"]
    volumes: [models:/models, backups:/backups]

  worker:
    <<: *tracejudge
    command: [worker]
    environment: *environment
    volumes: [models:/models]
    deploy:
      replicas: 2

  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    stop_grace_period: 60s
    environment:
      POSTGRES_USER: tracejudge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, which it does not listen on while it sets itself up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tracejudge]
      interval: 5s
      retries: 24

volumes:
  backups:
  models:
  postgres:

# The UI, the daemon and PostgreSQL on one machine. See docs/deployment.md.
name: metadata-assets

x-application: &application
  build: .
  restart: unless-stopped
  init: true
  depends_on:
    postgres:
      condition: service_healthy
  env_file: .env # also holds the variables that the recipes use
  environment:
    METADATA_ASSETS_RECIPES: /app/recipes
    METADATA_ASSETS_STATE_URL: postgresql+psycopg2://ingest@postgres/ingest
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
  volumes:
    - ./recipes:/app/recipes:ro
    - ./deploy/dagster.yaml:/app/dagster/dagster.yaml:ro
    - state:/app/state

services:
  webserver:
    <<: *application
    command: [dagster-webserver, --workspace, workspace.yaml, --host, 0.0.0.0, --port, "3000"]
    ports:
      - 127.0.0.1:3000:3000 # the UI has no login
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:3000/server_info")
      start_period: 2m
      interval: 10s

  daemon:
    <<: *application
    command: [dagster-daemon, run, --workspace, workspace.yaml]
    depends_on:
      webserver:
        condition: service_healthy # so that only one process creates Dagster's tables

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ingest
      POSTGRES_PASSWORD: *password
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ingest]
      interval: 2s
      retries: 30
    volumes:
      - postgres:/var/lib/postgresql/data

volumes:
  postgres:
  state:

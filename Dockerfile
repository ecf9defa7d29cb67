FROM python:3.12-slim AS build

# Any of: azure, celery, gcs, k8s, postgres.
ARG EXTRAS=celery,k8s
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY metadata_assets metadata_assets
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:3.12-slim

RUN useradd --uid 10001 --create-home ingest \
    && install --directory --owner ingest /app /app/dagster /app/state
COPY --from=build /opt/venv /opt/venv
COPY metadata_assets/defs/workspace.yaml /app/
COPY metadata_assets/defs/dagster.yaml /app/dagster/

ENV PATH=/opt/venv/bin:$PATH \
    DAGSTER_HOME=/app/dagster \
    METADATA_ASSETS_HOME=/app/state
USER 10001
WORKDIR /app
EXPOSE 3000
CMD ["metadata-assets", "--help"]

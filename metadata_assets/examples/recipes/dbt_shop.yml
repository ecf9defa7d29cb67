# A small dbt project: three raw tables, staging models and two marts, with their tests.
source:
  type: dbt
  config:
    manifest_path: dbt_shop/artifacts/manifest.json
    catalog_path: dbt_shop/artifacts/catalog.json
    sources_path: dbt_shop/artifacts/sources.json
    run_results_paths: [dbt_shop/artifacts/run_results.json]
    target_platform: databricks
    stateful_ingestion:
      enabled: true

# Only the local catalog. To publish, use datahub-rest or openmetadata here.
sink:
  type: blackhole

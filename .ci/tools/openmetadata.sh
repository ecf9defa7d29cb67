# dbt-core 1.12 downloads a binary while it builds.
python_environment openmetadata 'openmetadata-ingestion[dbt]==2.0.7' 'dbt-core<1.12'

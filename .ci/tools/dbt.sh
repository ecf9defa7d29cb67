python_environment dbt dbt-duckdb 'dbt-core<1.12'

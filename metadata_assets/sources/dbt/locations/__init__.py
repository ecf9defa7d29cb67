"""The places where artifacts can be: paths, URLs, object stores and dbt Cloud."""

"""dbt artifacts, from files, object stores or dbt Cloud."""

"""The Parquet log and the state database."""

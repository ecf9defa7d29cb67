import pytest

from metadata_assets_tests.servers.databricks_double import DatabricksDouble


@pytest.fixture
def workspace():
    """A Databricks workspace with one SQL Server connection, `erp`."""
    with DatabricksDouble() as double:
        double.connections["erp"] = "SQLSERVER"
        yield double

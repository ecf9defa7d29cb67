# Replicates the shop's SQL Server tables into the sources of the example dbt project.
source:
  type: lakeflow
  config:
    path: lakeflow_shop
    connections:
      shop_sqlserver:
        platform: mssql

sink:
  type: blackhole

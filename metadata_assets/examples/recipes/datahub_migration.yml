# Copies the shop's old DataHub instance. An SQLite file stands in for its MySQL or PostgreSQL.
source:
  type: datahub
  config:
    database_connection:
      sqlalchemy_uri: sqlite:///old_datahub.db

sink:
  type: blackhole

"""The source and sink types. Each is imported only when a recipe names it."""

SOURCES = {
    "datahub": "metadata_assets.sources.datahub.source:DataHubSource",
    "dbt": "metadata_assets.sources.dbt.source:DbtSource",
    "dbt-cloud": "metadata_assets.sources.dbt.source:DbtCloudSource",
    "file": "metadata_assets.sources.file.source:FileSource",
    "lakeflow": "metadata_assets.sources.lakeflow.source:LakeflowSource",
    "pulsar": "metadata_assets.sources.pulsar.source:PulsarSource",
}

SINKS = {
    "console": "metadata_assets.sinks.file.console:ConsoleSink",
    "datahub-kafka": "metadata_assets.sinks.datahub.kafka_sink:KafkaSink",
    "datahub-rest": "metadata_assets.sinks.datahub.rest_sink:RestSink",
    "file": "metadata_assets.sinks.file.sink:FileSink",
    "openmetadata": "metadata_assets.sinks.openmetadata.sink:OpenMetadataSink",
}

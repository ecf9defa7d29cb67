resources:
  pipelines:
    gateway:
      name: shop_gateway
      catalog: ${var.catalog}
      schema: staging
      gateway_definition:
        connection_name: shop_sqlserver
        gateway_storage_catalog: ${var.catalog}
        gateway_storage_schema: staging

    ingestion:
      name: shop_ingestion
      catalog: ${var.catalog}
      schema: raw
      ingestion_definition:
        ingestion_gateway_id: ${resources.pipelines.gateway.id}
        full_refresh_window:
          start_hour: 2
          days_of_week: [SUNDAY]
        objects:
          - table:
              source_catalog: shopdb
              source_schema: dbo
              source_table: customers
              destination_catalog: ${var.catalog}
              destination_schema: raw
              table_configuration:
                primary_keys: [customer_id]
                include_columns: [customer_id, name, country, created_at] # not email
          - table:
              source_catalog: shopdb
              source_schema: dbo
              source_table: orders
              destination_catalog: ${var.catalog}
              destination_schema: raw
              table_configuration:
                primary_keys: [order_id]
                include_columns: [order_id, customer_id, ordered_at, status]
          - table:
              source_catalog: shopdb
              source_schema: dbo
              source_table: payments
              destination_catalog: ${var.catalog}
              destination_schema: raw
              table_configuration:
                primary_keys: [payment_id]
                include_columns: [payment_id, order_id, amount_cents, method]

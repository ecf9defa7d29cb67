bundle:
  name: shop-ingestion

include:
  - resources/*.yml

variables:
  catalog:
    description: The Unity Catalog catalog that receives the tables.
    default: shop

targets:
  prod:
    mode: production
    default: true
  staging:
    variables:
      catalog: shop_staging

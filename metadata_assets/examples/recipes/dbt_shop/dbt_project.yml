name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
models:
  shop:
    staging:
      +materialized: view
      +tags: [staging]
    marts:
      +materialized: table

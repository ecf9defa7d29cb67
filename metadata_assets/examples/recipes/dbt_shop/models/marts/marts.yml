version: 2

models:
  - name: paid_orders
    description: Completed orders, each with the sum of its payments.
  - name: customer_value
    description: What each customer has spent so far.
    config:
      tags: [marketing]
      meta: {owner: growth-analytics}
    columns:
      - name: customer_id
        description: The customer's number in the shop.
        data_tests: [unique, not_null]
      - name: customer_name
        config: {tags: [pii]}
      - name: lifetime_value
        description: The sum of all payments for completed orders.
  - name: daily_revenue
    description: Revenue from completed orders, by day.
    config:
      tags: [finance]
      meta: {owner: finance-analytics}
    columns:
      - name: order_date
        data_tests: [unique]
      - name: revenue
        description: The sum of the day's payments.
        data_tests: [not_null]

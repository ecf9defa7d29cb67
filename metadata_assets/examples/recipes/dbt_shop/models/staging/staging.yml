version: 2

models:
  - name: stg_customers
    description: Customers, with country codes in capitals.
    config: {meta: {owner: data-platform}}
    columns:
      - name: customer_id
        data_tests: [unique, not_null]
  - name: stg_orders
    description: Orders, by the day on which they were placed.
    config: {meta: {owner: data-platform}}
    columns:
      - name: order_id
        data_tests: [unique]
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: ref('stg_customers'), field: customer_id}
      - name: status
        data_tests:
          - accepted_values:
              arguments: {values: [completed, returned]}
  - name: stg_payments
    description: Payments, in whole currency units.
    config: {meta: {owner: data-platform}}

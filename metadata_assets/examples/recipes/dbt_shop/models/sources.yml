version: 2

sources:
  - name: raw
    description: The shop's database, copied by Lakeflow Connect.
    tables:
      - name: customers
        description: One row for each registered customer.
        columns:
          - name: name
            description: The customer's full name.
            config: {tags: [pii]}
      - name: orders
        description: One row for each order, in its latest state.
        config:
          loaded_at_field: ordered_at
          freshness:
            warn_after: {count: 2, period: day}
            error_after: {count: 7, period: day}
      - name: payments
        description: One row for each payment. An order can have several.

with spending as (
    select
        customer_id,
        count(order_id) as order_count,
        sum(amount) as lifetime_value
    from {{ ref('paid_orders') }}
    group by 1
)

select
    customers.*,
    coalesce(spending.order_count, 0) as order_count,
    coalesce(spending.lifetime_value, 0) as lifetime_value
from {{ ref('stg_customers') }} as customers
left join spending using (customer_id)

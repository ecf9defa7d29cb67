select
    order_date,
    count(order_id) as order_count,
    sum(amount) as revenue
from {{ ref('paid_orders') }}
group by 1

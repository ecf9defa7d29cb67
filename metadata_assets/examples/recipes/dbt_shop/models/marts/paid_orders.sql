{{ config(materialized='ephemeral') }}

select
    orders.order_id,
    orders.customer_id,
    orders.order_date,
    sum(payments.amount) as amount
from {{ ref('stg_orders') }} as orders
join {{ ref('stg_payments') }} as payments using (order_id)
where orders.status = 'completed'
group by 1, 2, 3

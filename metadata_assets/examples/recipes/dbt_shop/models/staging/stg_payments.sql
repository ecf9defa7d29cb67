select
    payment_id,
    order_id,
    cast(amount_cents / 100 as decimal(12, 2)) as amount,
    method as payment_method
from {{ source('raw', 'payments') }}

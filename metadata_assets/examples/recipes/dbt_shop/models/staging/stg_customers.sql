select
    customer_id,
    name as customer_name,
    upper(country) as country,
    created_at as registered_at
from {{ source('raw', 'customers') }}

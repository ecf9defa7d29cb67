-- Stands in for the tables that Lakeflow Connect fills.
create schema raw;

create table raw.customers as
select
    n::integer as customer_id,
    'Customer ' || n as name,
    ['DE', 'JP', 'US'][n % 3 + 1] as country,
    current_date - interval (n + 30) day as created_at
from range(1, 21) as numbers (n);

create table raw.orders as
select
    n::integer as order_id,
    (n % 17 + 1)::integer as customer_id,
    current_date - interval (n % 14) day as ordered_at,
    case when n % 10 = 0 then 'returned' else 'completed' end as status
from range(1, 61) as numbers (n);

create table raw.payments as
select
    n::integer as payment_id,
    n::integer as order_id,
    (500 + n * 137 % 9000)::integer as amount_cents,
    ['card', 'transfer', 'voucher'][n % 3 + 1] as method
from range(1, 61) as numbers (n);

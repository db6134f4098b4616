-- The page ends with the plan that takes it to $4 bytes.
select model, target, device, source, text, job is null, place
from (select *, sum(octet_length(text)) over (order by place) - octet_length(text) as bytes_before
      from (select * from tunefarm.plans
            where ($1 = '' or model = $1) and ($2 = '' or source = $2) and place > $3
            order by place limit 100) as following) as counted
where bytes_before < $4::bigint
order by place;

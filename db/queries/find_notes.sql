-- About 8 MiB of them.
select text
from (select id, text, sum(octet_length(text)) over (order by id) - octet_length(text) as before
      from (select id, text from tunefarm.notes where shelf = $1 order by id offset $2 limit 2000)
        as next) as sized
where before < 8 << 20
order by id;

-- The winners of the tasks with these texts, of those that differ from them only in their numbers,
-- and of others of their kinds. Each family and kind gives its latest, for the same target first.
with asked as (
  select text, tunefarm.family_of(text) as family, tunefarm.kind_of(text) as kind
  from unnest($1::text[]) as text),
usable as not materialized (
  select winners.*, text from tunefarm.tasks join tunefarm.winners on task = key
  where searched and not starts_with(text, 'kernel ')
    and starts_with(target, 'cuda') = starts_with($2, 'cuda')),
relatives as (
  select relative.*
  from (select family, array_agg(text) as own from asked group by family) as families,
       lateral (select * from usable where tunefarm.family_of(text) = family
                order by text = any(own) desc, target = $2 desc, won_at desc
                limit 300 + cardinality(own)) as relative
  union
  select relative.*
  from (select distinct kind from asked) as kinds,
       lateral (select * from usable where tunefarm.kind_of(text) = kind
                order by target = $2 desc, won_at desc
                limit 200) as relative)
select task, target, device, generator, schedule, decisions, default_ms, best_ms,
       searched, imported, text
from relatives
order by task, target, device;

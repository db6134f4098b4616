select task, target, device, generator, schedule, decisions, default_ms, best_ms,
       searched, imported, text
from tunefarm.tasks join tunefarm.winners on task = key
where searched
  and key in (select distinct task from tunefarm.winners
              where searched and task > $2 and (cardinality($1::text[]) = 0 or task = any($1))
              order by task limit 100)
order by task, target, device;

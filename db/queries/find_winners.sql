select task, target, device, generator, schedule, decisions, default_ms, best_ms,
       searched, imported
from tunefarm.winners
where task = any($1::text[]) and (searched or $2)
order by task, target, device;

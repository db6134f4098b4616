select task, target, device, generator, schedule, decisions, default_ms, best_ms
from tunefarm.winners
where task = any($1::text[])
order by task, target, device;

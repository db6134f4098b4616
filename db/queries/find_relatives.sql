-- The winners of the task itself come first, and then those for the same target.
select task, target, device, generator, schedule, decisions, default_ms, best_ms, text
from tunefarm.tasks join tunefarm.winners on task = key
where tunefarm.family_of(text) = tunefarm.family_of($1)
  and starts_with(target, 'cuda') = starts_with($2, 'cuda')
order by text = $1 desc, target = $2 desc, task, target, device
limit 500;

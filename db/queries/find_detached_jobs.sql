select id, name, program, extraction, target, device, coalesce(budget_seconds, 0),
       coalesce(max_trials, 0), seed, owner, priority, array_to_string(only_tasks, ' '), learns
from tunefarm.jobs
where farm = $1 and detached and state = 'running'
order by number;

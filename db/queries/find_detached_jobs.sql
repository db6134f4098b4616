select id, name, program, is_one_task, target, device, coalesce(budget_seconds, 0),
       coalesce(max_trials, 0), seed, owner, priority, array_to_string(only_tasks, ' '), learns,
       source, array_to_string(dims, E'\n')
from tunefarm.jobs
where farm = $1 and detached and state = 'running'
order by number;

select number, schedule, outcome, reason, array_to_string(samples_ms, ' '), versus_default,
       build_seconds, to_json(recorded_at) #>> '{}'
from tunefarm.trials as trial join tunefarm.jobs on jobs.id = job
where (task, trial.target, trial.device, generator) = ($1, $2, $3, $4) and not disturbed
order by recorded_at, trial.id
offset $5 limit 1000;

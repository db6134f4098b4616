update tunefarm.job_tasks
set (default_ms, best_ms, trials, note) = (nullif($3::float8, 0), nullif($4::float8, 0), $5, $6),
    schedule = coalesce(nullif($7, ''), schedule),
    decisions = case when $7 = '' then decisions else $8 end,
    default_schedule = coalesce(nullif($9, ''), default_schedule),
    default_decisions = case when $9 = '' then default_decisions else $10 end
where job = $1 and position = $2;

insert into tunefarm.job_progress (job, spent_seconds, best_ms) values ($1, $2, $3)
on conflict (job, spent_seconds) do update set best_ms = $3;

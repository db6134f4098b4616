select to_json(report)
from (
  select summary.*,
    (select coalesce(json_agg(listed order by position), '[]')
     from (select position, task as key, summary, weight, flops, default_ms, best_ms, trials, note,
                  default_decisions, default_schedule, decisions, schedule,
                  -- The first trials of its heaviest tasks, by any job.
                  (select coalesce(json_agg(json_build_array(trial.decisions, versus_default)
                                            order by recorded_at), '[]')
                   from (select decisions, versus_default, recorded_at from tunefarm.trials
                         where (task, target, device) = (own.task, summary.target, summary.device)
                           and not final and not disturbed and own.place <= 8
                         order by recorded_at limit 2000) as trial) as scores
           from (select *, row_number() over (order by weight * best_ms desc nulls last) as place
                 from tunefarm.job_tasks where job = summary.id::bigint) as own) as listed) as tasks,
    (select coalesce(json_agg(point order by seconds), '[]')
     from (select spent_seconds as seconds, best_ms
           from tunefarm.job_progress where job = summary.id::bigint) as point) as progress,
    -- Reasons that differ only in their numbers count as one.
    (select coalesce(json_agg(kind order by count desc, reason), '[]')
     from (select outcome, count(*), min(reason) as reason
           from tunefarm.trials where job = summary.id::bigint and outcome <> 'ok'
           group by outcome, regexp_replace(reason, '[-0-9.]+', '', 'g')
           order by count desc limit 20) as kind) as reasons
  from tunefarm.job_summaries as summary
  where job = $1) as report;

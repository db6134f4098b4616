with pruned as (
  delete from tunefarm.trials where id in (
    select id from tunefarm.trials as trial
    where recorded_at < now() - make_interval(secs => $1) and not set_aside
      and job not in (select id from tunefarm.jobs
                      where state = 'running'
                        and (detached or updated_at > now() - interval '30 s'))
      and not exists (select from tunefarm.winners as winner
                      where (winner.task, winner.target, winner.device, winner.schedule)
                          = (trial.task, trial.target, trial.device, trial.schedule))
    limit 20000)
  returning id)
select count(*) from pruned;

insert into tunefarm.plans as stored (model, target, device, source, tasks, text)
values ($1, $2, $3, $4, $5, $6)
on conflict (model, target, device) do update set (source, tasks, text) = ($4, $5, $6)
where stored.job is null and stored.text <> $6
returning model;

insert into tunefarm.plans as stored (model, target, device, source, text)
values ($1, $2, $3, $4, $5)
on conflict (model, target, device) do update set (source, text) = ($4, $5)
where stored.job is null and stored.text <> $5
returning model;

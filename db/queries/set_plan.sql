insert into tunefarm.plans (model, target, device, source, tasks, text, job)
values ($1, $2, $3, $4, $5, $6, $7)
on conflict (model, target, device) do update set (source, tasks, text, job) = ($4, $5, $6, $7);

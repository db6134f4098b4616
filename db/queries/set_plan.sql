insert into tunefarm.plans (model, target, device, source, text, job)
values ($1, $2, $3, $4, $5, $6)
on conflict (model, target, device) do update set (source, text, job) = ($4, $5, $6);

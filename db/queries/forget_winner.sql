with withdrawn as (
  delete from tunefarm.challengers where (task, target, device, schedule) = ($1, $2, $3, $4)),
unplanned as (
  delete from tunefarm.plans where (target, device) = ($2, $3) and $1 = any(tasks))
delete from tunefarm.winners where (task, target, device, schedule) = ($1, $2, $3, $4)
returning task;

with withdrawn as (
  delete from tunefarm.challengers where (task, target, device, schedule) = ($1, $2, $3, $4))
delete from tunefarm.winners where (task, target, device, schedule) = ($1, $2, $3, $4)
returning task;

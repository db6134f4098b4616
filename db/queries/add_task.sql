insert into tunefarm.tasks (key, text) values ($1, $2) on conflict do nothing;

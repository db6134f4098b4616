insert into tunefarm.migrations (number) values ($1);

-- A leader that was stopped in the middle of a transaction still holds its locks.
select pg_terminate_backend(pid) from pg_stat_activity
where application_name = $1 and datname = current_database() and usename = current_user;

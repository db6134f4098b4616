-- Coordinators that start together take turns. The number spells "tunefarm".
select pg_advisory_xact_lock(x'74756e656661726d'::bigint);
create schema if not exists tunefarm;
create table if not exists tunefarm.migrations (
  number integer primary key,
  applied_at timestamptz not null default now()
);
select coalesce(max(number), 0) from tunefarm.migrations;

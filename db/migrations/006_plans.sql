-- Every decision about one model on one target and device.
create table tunefarm.plans (
  model text not null,  -- The key of its program.
  target text not null,
  device text not null,
  source text not null,  -- The fingerprint of the model's file.
  text text not null,
  job bigint references tunefarm.jobs,  -- The last that wrote it. Null if it was imported.
  place text collate "C" generated always as (model || '/' || target || '/' || device) stored,
  primary key (model, target, device)
);

create index on tunefarm.plans (source);
create index on tunefarm.plans (place);

alter table tunefarm.jobs rename column extraction to is_one_task;

alter table tunefarm.jobs
  alter column is_one_task type boolean using is_one_task = 0,
  -- These go into its plan. A dimension is as in 'seq=1..512'.
  add column source text not null default '',
  add column dims text[] not null default '{}';

-- What a model's finals choose is in its plan. The winners that they chose before stay winners.
alter table tunefarm.winners drop column handicap;

create table tunefarm.tasks (
  key text primary key,  -- The hash of the text.
  text text not null
);

create table tunefarm.jobs (
  id bigint primary key,
  name text not null,
  program text not null,
  extraction integer not null,
  target text not null,
  device text not null,
  budget_seconds double precision,
  max_trials bigint,
  seed bigint not null,
  state text not null default 'running'
    check (state in ('running', 'done', 'cancelled', 'failed')),
  spent_seconds double precision not null default 0,
  created_at timestamptz not null default now()
);

create table tunefarm.trials (
  id bigint primary key,  -- Chosen by the coordinator, so that writing it twice is harmless.
  job bigint not null references tunefarm.jobs,
  task text not null references tunefarm.tasks,
  target text not null,
  device text not null,
  generator integer not null,
  schedule text not null,
  decisions text not null,
  final boolean not null,  -- A second, longer timing of a candidate that looked like a winner.
  worker text not null,
  outcome text not null
    check (outcome in ('ok', 'illegal', 'build_failed', 'crashed', 'timed_out', 'wrong')),
  reason text not null,
  samples_ms double precision[] not null,
  holder_samples_ms double precision[] not null,  -- The winner of the moment, timed in between.
  versus_default double precision check (versus_default > 0),  -- Its time over the default's.
  cold_weights boolean not null,
  recorded_at timestamptz not null default clock_timestamp(),
  check ((outcome = 'ok') = (versus_default is not null))
);

create index on tunefarm.trials (task, target, device, generator);

create table tunefarm.winners (
  task text not null references tunefarm.tasks,
  target text not null,
  device text not null,
  generator integer not null,
  schedule text not null,
  decisions text not null,
  default_ms double precision not null check (default_ms > 0),
  best_ms double precision not null check (best_ms > 0),
  won_at timestamptz not null default now(),
  primary key (task, target, device)
);

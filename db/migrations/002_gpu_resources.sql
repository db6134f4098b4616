-- All are null for a CPU. The first three are the most that any launch of the kernel takes.
alter table tunefarm.trials
  add column shared_bytes bigint,
  add column registers integer,  -- Null, like the spills, if the builder had no assembler.
  add column spill_bytes bigint,
  add column driver text;

update tunefarm.jobs
set state = $2, note = $3, spent_seconds = greatest(spent_seconds, $4), trials = $5, failures = $6,
    peak_gflops = greatest(peak_gflops, nullif($7::float8, 0)), updated_at = now()
where id = $1;

update tunefarm.jobs set state = $2, spent_seconds = greatest(spent_seconds, $3) where id = $1;

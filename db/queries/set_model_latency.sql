update tunefarm.jobs set (model_default_ms, model_best_ms) = ($2, $3) where id = $1;

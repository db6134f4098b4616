update tunefarm.leaders set renewed_at = case when $2 then clock_timestamp() end
where epoch = $1
returning epoch;

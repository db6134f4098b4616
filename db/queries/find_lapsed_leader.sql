-- After the database restarts, the leader gets a whole term to find it again.
select epoch from tunefarm.leaders
where farm = $1
  and (renewed_at is null
       or greatest(renewed_at, pg_postmaster_start_time())
          < clock_timestamp() - make_interval(secs => $2));

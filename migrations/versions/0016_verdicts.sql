-- Each term of the hypergeometric distribution follows from the one before it by a ratio, so no
-- factorial is needed. The floor keeps exp() from raising an underflow error.
create function store.fisher_p_value(count bigint, previous_count bigint, total bigint, previous_total bigint)
returns double precision language sql immutable as $$
    with limits as (
        select count + previous_count as drawn, greatest(0, count + previous_count - previous_total) as lowest
    ), terms as (
        select k, sum(case when k = lowest then 0
                           else ln((total - k + 1)::float8 * (drawn - k + 1) / k / (previous_total - drawn + k))
                      end) over (order by k) as log_weight
        from limits, generate_series(lowest, least(drawn, total)) k
    ), weights as (
        select k, exp(greatest(log_weight - max(log_weight) over (), -600)) as weight from terms
    )
    select least(1, 2 * least(sum(weight) filter (where k <= count), sum(weight) filter (where k >= count))
                    / sum(weight))
    from weights
$$;
comment on function store.fisher_p_value is 'Internal: Fisher''s exact test of two shares, two-sided.';

-- Between two runs of `cluster`, documents on a new subject are placed in the nearest topic. They fit
-- it worse than three in four of its members do, and must not count as a rise of that topic.
create function store.has_misplaced(collection integer, topic integer, documents double precision)
returns boolean language sql stable set search_path from current as $$
    select case when count(*) < documents then false
                else coalesce(avg(a.score) < (
                    select percentile_cont(0.25) within group (order by score) from assignment_rows
                    where (collection_id, topic_id) = (collection, topic) and is_settled
                    having count(*) >= 5), false) end
    from assignment_rows a join document_rows using (collection_id, vector_id)
    where (collection_id, a.topic_id) = (collection, topic) and not a.is_settled
$$;
comment on function store.has_misplaced
    is 'Internal: whether this many documents that fit the topic badly were placed in it since the last run.';

create function store.trend_verdicts(collection integer, topic_ids integer[], counts bigint[],
                                     previous_counts bigint[], total bigint, previous_total bigint)
returns table (topic_id integer, direction text, p_value double precision)
language sql stable set search_path from current as $$
    with tested as materialized (
        select t.*, fisher_p_value(count, previous_count, total, previous_total) as p_value,
               previous_count * total::float8 / previous_total as expected
        from unnest(topic_ids, counts, previous_counts) t (topic_id, count, previous_count)
        where greatest(count, previous_count) >= 5 and least(total, previous_total) >= 20
    ), ranked as (
        -- Benjamini and Hochberg's rule, so that at most about a tenth of the verdicts are chance.
        select *, least(0.05, 0.1 * row_number() over (order by p_value) / count(*) over ()) as bound
        from tested
    )
    select topic_id,
           case when previous_count = 0 then 'new' when count > expected then 'rising' else 'falling' end,
           p_value
    from ranked
    where p_value <= (select max(p_value) from ranked where p_value <= bound)
      -- A change by less than a factor of 1.25 is no news, however certain it is.
      and case when count >= 1.25 * expected then not has_misplaced(collection, topic_id, (count - expected) / 2)
               else count <= expected / 1.25 end
$$;
comment on function store.trend_verdicts
    is 'Internal: the topics whose share has clearly changed, given their counts in two periods.';

-- A function's columns cannot be changed in place.
alter function store.trending rename to trending_without_direction;

create function store.trending(collection text, since timestamptz, until timestamptz, metadata jsonb default '{}')
returns table (topic_id integer, topic text, count bigint, share double precision,
               previous_count bigint, previous_share double precision, lift double precision, direction text)
language sql stable set search_path from current set timezone = 'UTC' as $$
    select store.collection_id(collection);
    with counts as (
        select d.topic_id, d.topic,
               count(*) filter (where d.created_at >= since) as now,
               count(*) filter (where d.created_at < since) as before
        from document_topics d
        where d.collection = trending.collection
          and d.metadata @> coalesce(trending.metadata, '{}')
          and d.created_at >= since - (until - since) and d.created_at < until
        group by 1, 2
    ), shares as (
        select *, now / nullif(sum(now) over (), 0)::double precision as share,
               before / nullif(sum(before) over (), 0)::double precision as previous_share
        from counts
    ), verdicts as (
        select v.*
        from (select array_agg(topic_id) as ids, array_agg(now) as nows, array_agg(before) as befores
              from counts where topic_id is not null) listed,
             (select sum(now)::bigint as total, sum(before)::bigint as previous_total from counts) totals,
             trend_verdicts(store.collection_id(collection), ids, nows, befores, total, previous_total) v
    )
    select topic_id, topic, now, share, before, previous_share, share / nullif(previous_share, 0), direction
    from shares left join verdicts using (topic_id)
    where topic_id is not null
    order by 7 desc nulls first, now desc, topic_id
$$;
comment on function store.trending
    is 'Each topic''s share of [since, until) against the equally long period before it, and whether it clearly changed.';

-- On the embedded server the function runs as a role that may read the tables.
do $$
declare
    earlier pg_proc := (select p from pg_proc p where oid = 'store.trending_without_direction'::regproc);
begin
    if earlier.prosecdef then
        execute format('alter function store.trending owner to %s', earlier.proowner::regrole);
        alter function store.trending security definer;
    end if;
end $$;

-- The earlier function stays only if a user's view calls it.
create or replace function store.trending_without_direction(collection text, since timestamptz, until timestamptz,
                                                            metadata jsonb default '{}')
returns table (topic_id integer, topic text, count bigint, share double precision,
               previous_count bigint, previous_share double precision, lift double precision)
language sql stable as $$
    select topic_id, topic, count, share, previous_count, previous_share, lift
    from store.trending(collection, since, until, metadata)
$$;

do $$
begin
    drop function store.trending_without_direction;
exception when dependent_objects_still_exist then
    null;
end $$;

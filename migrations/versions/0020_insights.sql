alter table store.tag_rows
    -- The vectors of the descriptions, so that fitting the tag again needs no model.
    add column described bytea,
    -- The topic that it was started from, whose members are its examples.
    add column topic_id integer,
    -- Whether it came from a list, whose tags help to tell each other apart.
    add column is_listed boolean not null default false;

create view store.tag_trends as
select collection, tag, (created_at at time zone 'UTC')::date as day, count(*) as documents
from store.document_tags
where created_at is not null
group by 1, 2, 3;
comment on view store.tag_trends is 'Documents per tag and day (UTC).';
comment on column store.tag_trends.collection is 'The name of the collection.';
comment on column store.tag_trends.tag is 'The name of the tag.';
comment on column store.tag_trends.day is 'The day, in UTC.';
comment on column store.tag_trends.documents is 'The documents of that day that have the tag.';

-- A topic and a tag of 0 stand for the whole collection.
create table store.alert_rows (
    collection_id integer not null,
    day date not null,
    topic_id integer not null,
    tag_id integer not null,
    documents bigint not null,
    usual double precision not null,
    -- False once a later run no longer finds it. The row stays, so that it is never posted twice.
    is_current boolean not null,
    -- While it waits for the webhook: when it was found.
    unposted_since timestamptz,
    primary key (collection_id, day, topic_id, tag_id)
);

create view store.alerts as
select c.name as collection, a.day, t.topic_id, g.name as tag, coalesce(t.label, g.name, 'All documents') as name,
       a.documents, a.usual
from store.collections c
join store.alert_rows a using (collection_id)
left join store.topic_rows t
       on (t.collection_id, t.topic_id) = (a.collection_id, a.topic_id) and t.is_live and not t.is_hidden
left join store.tag_rows g on (g.collection_id, g.tag_id) = (a.collection_id, a.tag_id)
where a.is_current and (a.topic_id = 0 or t.topic_id is not null) and (a.tag_id = 0 or g.tag_id is not null);
comment on view store.alerts
    is 'The days on which a topic, a tag or the whole collection had far more documents than usual.';
comment on column store.alerts.collection is 'The name of the collection.';
comment on column store.alerts.day is 'The day, in UTC.';
comment on column store.alerts.topic_id is 'The topic; NULL for a tag or the whole collection.';
comment on column store.alerts.tag is 'The name of the tag; NULL for a topic or the whole collection.';
comment on column store.alerts.name is 'What was alerted, for people to read.';
comment on column store.alerts.documents is 'Its documents on that day.';
comment on column store.alerts.usual is 'Its usual count, by the four weeks before.';

create function store.measure_among(collection integer, key text, of_tags boolean, seqs bigint[])
returns table (id integer, name text, documents bigint, mean double precision, impact double precision)
language plpgsql stable set search_path from current set plan_cache_mode = force_custom_plan as $$
begin
    key := case when exists (select from document_rows where collection_id = collection and metadata ? key)
                then key else regexp_replace(key, '^metadata\.', '') end;
    return query
    with numbers as materialized (
        select seq, vector_id, (metadata ->> key)::float8 as number from document_rows
        where collection_id = collection and vector_id is not null and (seqs is null or seq = any(seqs))
          and metadata ->> key ~ '^\s*[-+]?([0-9]{1,99}(\.[0-9]{0,99})?|\.[0-9]{1,99})([eE][-+]?[0-9]{1,2})?\s*$'
    ), whole as (
        select count(*) as n, sum(number) as total from numbers
    ), parts as (
        select t.topic_id, t.label, case when t.is_general then 2 else (t.tone = 'praise')::integer end as section, n, total
        from (select topic_id, count(*) as n, sum(number) as total from numbers join assignment_rows using (vector_id)
              where collection_id = collection and not of_tags group by 1) sums
        join topic_rows t on (t.collection_id, t.topic_id) = (collection, sums.topic_id) and not t.is_hidden
        union all
        select t.tag_id, t.name, 0, count(*), sum(number)
        from numbers join tag_members m using (seq) join tag_rows t using (collection_id, tag_id)
        where collection_id = collection and of_tags and m.answer is not false group by 1, 2
    ), impacts as (
        select p.*, (w.total - p.total) / nullif(w.n - p.n, 0) - w.total / w.n as change from parts p, whole w
    )
    select * from (
        (select topic_id, label, n, total / n, change from impacts order by section, abs(change) desc, topic_id)
        union all
        select 0, null, n, total / nullif(n, 0), null from whole
    ) listed;
end $$;
comment on function store.measure_among
    is 'Internal: a number''s mean for each topic or tag, among these documents or all. The last row, 0, is the whole.';

create function store.require_number(collection text, key text) returns integer
language plpgsql stable set search_path from current as $$
declare
    own integer := store.collection_id(collection);
begin
    if not exists (select from document_rows where collection_id = own
                   and coalesce(metadata ->> key, metadata ->> regexp_replace(key, '^metadata\.', '')) ~ '^\s*[-+]?[0-9.][0-9.eE+-]*\s*$') then
        raise no_data_found using message = format('No document in %L has a number under the key %L', collection, key);
    end if;
    return own;
end $$;
comment on function store.require_number is 'Internal: the id of a collection, which must have numbers under the key.';

create function store.measure(collection text, key text)
returns table (topic_id integer, topic text, documents bigint, mean double precision, impact double precision)
language sql stable set search_path from current as $$
    select * from measure_among(require_number(collection, key), key, false, null) where id <> 0
$$;
comment on function store.measure
    is 'Each topic''s mean of a numeric field, and how much the overall mean would change without the topic.';

create function store.tag_measure(collection text, key text)
returns table (tag text, documents bigint, mean double precision, impact double precision)
language sql stable set search_path from current as $$
    select name, documents, mean, impact from measure_among(require_number(collection, key), key, true, null) where id <> 0
$$;
comment on function store.tag_measure is 'As measure, for tags.';

-- Terms that are far from both the count and the mean add nothing, and there can be thousands of them.
create or replace function store.fisher_p_value(count bigint, previous_count bigint, total bigint, previous_total bigint)
returns double precision language sql immutable as $$
    with draw as (
        select count + previous_count as drawn, (count + previous_count) * total / (total + previous_total) as mean,
               (20 + 5 * sqrt(count + previous_count))::bigint as reach
    ), limits as (
        select drawn, greatest(0, drawn - previous_total, least(count, mean) - reach) as lowest,
               least(drawn, total, greatest(count, mean) + reach) as highest
        from draw
    ), terms as (
        select k, sum(case when k = lowest then 0
                           else ln((total - k + 1)::float8 * (drawn - k + 1) / k / (previous_total - drawn + k))
                      end) over (order by k) as log_weight
        from limits, generate_series(lowest, highest) k
    ), weights as (
        select k, exp(greatest(log_weight - max(log_weight) over (), -600)) as weight from terms
    )
    select least(1, 2 * least(sum(weight) filter (where k <= count), sum(weight) filter (where k >= count))
                    / sum(weight))
    from weights
$$;

-- Between two runs of `cluster`, documents on a new subject are placed in the nearest topic. They fit it worse
-- than three in four of its members do, and lack its keywords. A poor fit alone may only be a longer message.
create or replace function store.has_misplaced(collection integer, topic integer, documents double precision)
returns boolean language sql stable set search_path from current as $$
    with keywords as materialized (
        select string_agg(quote_literal(term) || ':*', ' | ')::tsquery as any_keyword
        from topic_rows, unnest(search_terms(array_to_string(keywords[:3], ' '))) term
        where (collection_id, topic_id) = (collection, topic) and not exists (
            -- A word that most documents have is no sign of this topic.
            select from (select terms from document_rows where collection_id = collection order by seq limit 200) few
            having avg((terms @@ (quote_literal(term) || ':*')::tsquery)::integer) > 0.6)
    )
    select case when count(*) < documents then false
                else coalesce(avg(a.score) < (
                    select percentile_cont(0.25) within group (order by score) from assignment_rows
                    where (collection_id, topic_id) = (collection, topic) and is_settled
                    having count(*) >= 5), false) end
    from assignment_rows a join document_rows using (collection_id, vector_id)
    where (collection_id, a.topic_id) = (collection, topic) and not a.is_settled
      and not coalesce(terms @@ (select any_keyword from keywords), false)
$$;

create function store.differences(collection text, key text, first_value text, second_value text)
returns table (topic_id integer, topic text, first_documents bigint, first_share double precision,
               second_documents bigint, second_share double precision)
language sql stable set search_path from current as $$
    with cells as (
        select * from breakdown(collection, key) where value in (first_value, second_value)
    ), totals as (
        select max(round(documents / share)) filter (where value = first_value) as first_total,
               max(round(documents / share)) filter (where value = second_value) as second_total
        from cells
    ), counts as (
        select topic_id, topic, coalesce(max(documents) filter (where value = first_value), 0) as first,
               coalesce(max(documents) filter (where value = second_value), 0) as second
        from cells group by 1, 2
    )
    select topic_id, topic, first, first / first_total, second, second / second_total
    from totals, (select array_agg(topic_id) as ids, array_agg(first) as firsts, array_agg(second) as seconds
                  from counts) listed,
         trend_verdicts(null, ids, seconds, firsts, second_total::bigint, first_total::bigint) verdicts
    join counts using (topic_id)
    order by abs(second / second_total - first / first_total) desc, topic_id
$$;
comment on function store.differences is 'The topics whose share clearly differs between two values of a key.';

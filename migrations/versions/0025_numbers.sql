-- The limits keep a number within the range of a double. Written as counted repeats, they took a second to compile.
create function store.as_number(value text) returns numeric
language sql immutable parallel safe as $$
    select case when length(value) <= 100
                 and value ~ '^[ \t\r\n]*[-+]?(?:[0-9]+(?:[.][0-9]*)?|[.][0-9]+)(?:[eE][-+]?[0-9][0-9]?)?[ \t\r\n]*$'
                then value::numeric end
$$;
comment on function store.as_number is 'Internal: the number that a text spells, or NULL.';

create or replace function store.measure_among(collection integer, key text, of_tags boolean, seqs bigint[])
returns table (id integer, name text, documents bigint, mean double precision, impact double precision)
language plpgsql stable set search_path from current set plan_cache_mode = force_custom_plan as $$
begin
    key := case when exists (select from document_rows where collection_id = collection and metadata ? key)
                then key else regexp_replace(key, '^metadata\.', '') end;
    return query
    with numbers as materialized (
        select * from (
            select seq, vector_id, as_number(metadata ->> key)::float8 as number from document_rows
            where collection_id = collection and vector_id is not null and (seqs is null or seq = any(seqs))
            offset 0
        ) parsed where number is not null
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

create or replace function store.require_number(collection text, key text) returns integer
language plpgsql stable set search_path from current as $$
declare
    own integer := store.collection_id(collection);
begin
    if not exists (select from document_rows where collection_id = own
                   and as_number(coalesce(metadata ->> key, metadata ->> regexp_replace(key, '^metadata\.', ''))) is not null) then
        raise no_data_found using message = format('No document in %L has a number under the key %L', collection, key);
    end if;
    return own;
end $$;

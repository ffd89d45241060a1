-- What it takes to undo each correction.
create table store.corrections (
    collection_id integer not null references store.collections deferrable initially deferred,
    run_id integer not null,
    -- For each topic, the earlier values of the columns that changed.
    topics jsonb not null,
    -- The same for words that came from documents; NULL once any document is deleted or edited.
    wording jsonb,
    -- The documents that moved, and the topics that they had. 0 stands for none.
    seqs bigint[] not null,
    topic_ids integer[] not null,
    newest_seq bigint not null,
    primary key (collection_id, run_id)
);

create function store.breakdown(collection text, key text)
returns table (topic_id integer, topic text, value text, documents bigint,
               share double precision, lift double precision)
language plpgsql stable set search_path from current as $$
declare
    own integer := (select c.collection_id from collections c where c.name = collection);
    name text := regexp_replace(key, '^(metadata|document)\.', '');
    in_metadata boolean := key !~ '^document\.' and exists (
        select from document_rows d where d.collection_id = own and d.metadata ? name);
    in_column boolean := key !~ '^metadata\.' and (name = 'source' or name = 'label' and exists (
        select from document_rows d where d.collection_id = own and d.label is not null));
begin
    if own is null then
        raise no_data_found using message = format('There is no collection %L', collection);
    elsif in_metadata and in_column then
        raise ambiguous_column using message =
            format('The key %L is ambiguous. Write document.%s or metadata.%s', key, name, name);
    elsif not (in_metadata or in_column) then
        raise no_data_found using message = format('No document in %L has the key %L', collection, key);
    end if;
    return query
    with counts (id, label, held, n) as (
        select t.topic_id, t.label,
               nullif(case when in_metadata then d.metadata ->> name
                           when name = 'source' then d.source else d.label end, ''),
               count(*)
        from document_rows d
        left join assignment_rows a using (collection_id, vector_id)
        left join topic_rows t on (t.collection_id, t.topic_id) = (own, a.topic_id) and not t.is_hidden
        where d.collection_id = own and d.vector_id is not null
        group by 1, 2, 3
    ), shares as (
        select *, n / sum(n) over (partition by held)::double precision as of_value,
               sum(n) over (partition by id) / sum(n) over ()::double precision as of_all
        from counts
    )
    select id, label, held, n, of_value, of_value / of_all
    from shares
    where id is not null
    order by of_all desc, id, n desc, held nulls first;
end $$;
comment on function store.breakdown
    is 'Each topic''s documents by the values of a metadata key, or of source or label.';

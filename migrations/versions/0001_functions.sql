create type store.match as (id text, similarity double precision, text text);

-- Each function keeps the search path of its creation, which includes pgvector's schema.

create function store.locate(collection text, id text,
                             out collection_id integer, out embedding vector)
language plpgsql stable set search_path from current as $$
begin
    select d.collection_id, v.embedding into collection_id, embedding
    from collections c
    join document_rows d using (collection_id)
    left join vectors v using (collection_id, vector_id)
    where c.name = locate.collection and d.id = locate.id;
    if not found then
        raise no_data_found using message =
            format('There is no document %L in the collection %L', id, collection);
    end if;
end $$;
comment on function store.locate is 'Internal: the vector of a document.';

create function store.nearest_vectors(collection integer, query vector, wanted integer)
returns bigint[]
language plpgsql stable set search_path from current as $$
declare
    c record;
    index_table regclass;
    indexed bigint[] := '{}';
    scanned bigint[];
    covered bigint := 0;
    previous_width text;
begin
    select indexed_up_to, dimensions, ('x' || left(fingerprint, 15))::bit(60)::bigint as space
    into c from collections where collection_id = collection;
    index_table := to_regclass(format('store.search_index_%s_%s', collection, c.indexed_up_to));
    if wanted <= 200 and has_table_privilege(index_table, 'select') then
        query := l2_normalize(query);  -- between unit vectors, the inner product is the cosine
        previous_width := current_setting('hnsw.ef_search', true);
        perform set_config('hnsw.ef_search', '800', true);
        begin
            -- Extra candidates make up for half precision, and for vectors replaced since the build.
            execute format(
                'select array(select vector_id from %s order by embedding <#> %L::halfvec(%s) limit %s)',
                index_table, query, c.dimensions, 2 * wanted + 40
            ) into indexed;
            covered := c.indexed_up_to;
        exception when undefined_table then
            null;  -- a newer index has just replaced it
        end;
        perform set_config('hnsw.ef_search', previous_width, true);
    end if;
    execute format(
        'select array(select vector_id from vectors
                      where collection_id = %s and space = %s and vector_id > %s
                      order by embedding <=> %L::vector limit %s)',
        collection, c.space, covered, query, wanted
    ) into scanned;
    return indexed || scanned;
end $$;
comment on function store.nearest_vectors
    is 'Internal: candidates from the search index, and from a scan of what it does not cover.';

-- OFFSET 0 keeps the threshold from being tested on vectors that no document points to, which
-- may be another model's.
create function store.closest(collection integer, query vector, other_than text, metadata jsonb,
                              threshold double precision, k integer, candidates bigint[])
returns setof store.match
language plpgsql stable set search_path from current set plan_cache_mode = force_custom_plan as $$
begin
    return query
    select scored.id, scored.similarity, scored.text
    from (
        select d.seq, d.id, d.text, 1 - (v.embedding <=> query) as similarity
        from document_rows d
        join vectors v using (collection_id, vector_id)
        where d.collection_id = collection and d.id <> other_than
          and d.metadata @> coalesce(closest.metadata, '{}')
          and (candidates is null or d.vector_id = any(candidates))
        offset 0
    ) scored
    where scored.similarity >= threshold
    order by scored.similarity desc, scored.seq
    limit k;
end $$;
comment on function store.closest is 'Internal: documents by cosine similarity to a vector.';

create function store.duplicates_of(collection text, id text, threshold double precision,
                                    metadata jsonb default '{}')
returns setof store.match
language sql stable set search_path from current as $$
    select hit.*
    from locate(collection, id) own,
         closest(own.collection_id, own.embedding, id, metadata, threshold, null, null) hit
$$;
comment on function store.duplicates_of
    is 'Every other document at or above a cosine similarity to this one, by an exact scan.';

create function store.neighbours(collection text, id text, k integer, metadata jsonb default '{}')
returns setof store.match
language plpgsql stable set search_path from current as $$
declare
    own record;
    quick store.match[];
begin
    select * into own from locate(collection, id);
    if own.embedding is null then
        return;
    end if;
    if coalesce(metadata, '{}') = '{}' then
        quick := array(select hit from closest(
            own.collection_id, own.embedding, id, null, -1, k,
            nearest_vectors(own.collection_id, own.embedding, least(k, 1000000) + 1)
        ) hit);
    end if;
    if cardinality(quick) = k then
        return query select * from unnest(quick);
    else
        return query select * from closest(own.collection_id, own.embedding, id, metadata, -1, k, null);
    end if;
end $$;
comment on function store.neighbours is 'The k documents most similar to this one.';

create function store.trending(collection text, since timestamptz, until timestamptz,
                               metadata jsonb default '{}')
returns table (topic_id integer, topic text, count bigint, share double precision,
               previous_count bigint, previous_share double precision, lift double precision)
language sql stable set search_path from current set timezone = 'UTC' as $$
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
    )
    select topic_id, topic, now, share, before, previous_share, share / nullif(previous_share, 0)
    from shares
    where topic_id is not null
    order by 7 desc nulls first, now desc, topic_id
$$;
comment on function store.trending
    is 'Each topic''s share of [since, until) against the equally long period before it.';

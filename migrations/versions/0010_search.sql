-- The revision's Python file fills in the lists of characters that are named in angle brackets.

create function store.collection_id(collection text) returns integer
language plpgsql stable as $$
declare
    own integer := (select c.collection_id from store.collections c where c.name = collection);
begin
    if own is null then
        raise no_data_found using message = format('There is no collection %L', collection);
    end if;
    return own;
end $$;
comment on function store.collection_id is 'Internal: the id of a collection, which must exist.';

create or replace function store.locate(collection text, id text,
                                        out collection_id integer, out embedding vector)
language plpgsql stable set search_path from current as $$
begin
    collection_id := store.collection_id(collection);
    select v.embedding into embedding
    from document_rows d
    left join vectors v on (v.collection_id, v.vector_id) = (d.collection_id, d.vector_id)
    where (d.collection_id, d.id) = (locate.collection_id, locate.id);
    if not found then
        raise no_data_found using message =
            format('There is no document %L in the collection %L', id, collection);
    end if;
end $$;

create or replace function store.trending(collection text, since timestamptz, until timestamptz,
                                          metadata jsonb default '{}')
returns table (topic_id integer, topic text, count bigint, share double precision,
               previous_count bigint, previous_share double precision, lift double precision)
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
    )
    select topic_id, topic, now, share, before, previous_share, share / nullif(previous_share, 0)
    from shares
    where topic_id is not null
    order by 7 desc nulls first, now desc, topic_id
$$;

create function store.best_matches(collection integer, query vector, other_than text, k integer,
                                   metadata jsonb)
returns setof store.match
language plpgsql stable set search_path from current as $$
declare
    quick store.match[];
begin
    if query is null then
        return;
    end if;
    if coalesce(metadata, '{}') = '{}' then
        quick := array(select hit from closest(
            collection, query, other_than, null, -1, k,
            nearest_vectors(collection, query, least(k, 1000000) + 1)
        ) hit);
    end if;
    if cardinality(quick) = k then
        return query select * from unnest(quick);
    else
        return query select * from closest(collection, query, other_than, metadata, -1, k, null);
    end if;
end $$;
comment on function store.best_matches
    is 'Internal: the k documents nearest to a vector, through the search index where it serves.';

create or replace function store.neighbours(collection text, id text, k integer,
                                            metadata jsonb default '{}')
returns setof store.match
language sql stable set search_path from current as $$
    select hit.*
    from locate(collection, id) own, best_matches(own.collection_id, own.embedding, id, k, metadata) hit
$$;

create function store.nearest(collection text, vector vector, k integer, metadata jsonb default '{}')
returns setof store.match
language plpgsql stable set search_path from current as $$
declare
    own integer := store.collection_id(collection);
    width integer := (select dimensions from collections where collection_id = own);
begin
    if vector_dims(vector) <> width then
        raise invalid_parameter_value using message = format(
            'The vector has %s numbers, but those of %L have %s', vector_dims(vector), collection, width);
    elsif vector <=> vector = 'NaN' then
        raise invalid_parameter_value using message = 'The vector is all zeros, which has no direction';
    end if;
    return query select * from best_matches(own, vector, '', k, metadata);
end $$;
comment on function store.nearest is 'The k documents most similar to a vector.';

create function store.search_terms(text text) returns text[]
language sql immutable set standard_conforming_strings = on as $$
    with plain as (
        select regexp_replace(
            translate(
                normalize(regexp_replace(text, '[\u00ad\u200b\u200e\u200f\u2060\ufeff]', '', 'g'), nfkc),
                '<capitals>', '<small_letters>'),
            '[^<word_characters>_./-]+', ' ', 'g') as words
    ), found as (
        select place, parts[1] as unspaced, parts[2] as spaced
        from plain, regexp_matches(
            words, '([<unspaced>]+)|([^<unspaced> _./-]+(?:[_./-][^<unspaced> _./-]+)*)', 'g'
        ) with ordinality matched (parts, place)
    )
    select array(
        select term
        from found, lateral (
            select substr(unspaced, start, 2) from generate_series(1, greatest(1, length(unspaced) - 1)) start
            union all select spaced
            union all select regexp_split_to_table(spaced, '[_./-]')
        ) terms (term)
        where length(term) <= 100
        group by term order by min(place), term)
$$;
comment on function store.search_terms is 'Internal: the terms of a text, as documents are indexed by.';

-- The database cannot run the model. So the documents that best match the words stand in for the
-- query, and the mean of their vectors is searched for (pseudo-relevance feedback, after Rocchio).
create function store.search(collection text, text text, k integer, metadata jsonb default '{}')
returns setof store.match
language plpgsql stable set search_path from current set plan_cache_mode = force_custom_plan as $$
declare
    own integer := store.collection_id(collection);
    most_read constant integer := 3000;  -- documents for each term; one in more is simply common
    total double precision := (select count(*) from vectors where collection_id = own);
    wanted text[] := (search_terms(left(text, 2000)))[:64];
    query vector;
begin
    with postings as (
        select term, d.*
        from unnest(wanted) term, lateral (
            select seq, length(terms) as size from (
                -- OFFSET 0 keeps the planner from scanning the table in the hope of an early match.
                select seq, terms from document_rows
                where collection_id = own and terms @@ quote_literal(term)::tsquery and vector_id is not null
                offset 0
            ) matching limit most_read
        ) d
    ), weights as (
        select term, ln(1 + total / count(*)) as idf from postings group by term
    ), candidates as (
        select seq from postings join weights using (term)
        group by seq, size order by sum(idf) / (size + 10) ^ 0.5 desc, seq limit 200
    ), best as (
        select vector_id,
               max((select sum(idf) from weights where terms @@ quote_literal(term)::tsquery)
                   / (length(terms) + 10) ^ 0.5) as score
        from candidates c, lateral (
            select vector_id, terms from document_rows where (collection_id, seq) = (own, c.seq) offset 0
        ) d
        group by vector_id order by score desc, vector_id limit 10
    ), weighted as (
        select vector_id, (score / max(score) over ()) ^ 4 as weight from best
    )
    select array_agg(mean order by place)::vector into query
    from (
        select place, sum(weight * number / vector_norm(embedding))::real as mean
        from weighted w
        join vectors v on (v.collection_id, v.vector_id) = (own, w.vector_id),
        unnest(embedding::real[]) with ordinality numbers (number, place)
        group by place
    ) means;
    return query select * from best_matches(own, query, '', k, metadata);
end $$;
comment on function store.search
    is 'The k documents closest in meaning to those that best match the words of a text.';

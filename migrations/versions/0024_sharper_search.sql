-- Each term of a search reads all the entries that wait to join the index. The usual 4 MB cost 2 ms a term.
alter index store.document_rows_by_term set (gin_pending_list_limit = 512);

-- The weights, the 20 documents and the 0.75 were chosen by precision on English and Korean sets.
create or replace function store.search(collection text, text text, k integer, metadata jsonb default '{}')
returns setof store.match language plpgsql stable
set search_path from current set plan_cache_mode = force_custom_plan as $$
declare
    own integer := store.collection_id(collection);
    most_read constant integer := 1000;  -- documents for each term
    -- The index knows the collection's size to within a tenth, which saves counting it.
    total double precision := coalesce(
        (select (facts ->> 'vectors')::float8 from analyses where (collection_id, kind) = (own, 'index')),
        (select count(*) from vectors where collection_id = own));
    span double precision := (select max(seq) - min(seq) + 1 from document_rows where collection_id = own);
    wanted text[] := (search_terms(left(text, 2000)))[:64];
    query vector;
begin
    with postings as (
        select term, d.*
        from unnest(wanted) term, lateral (
            select seq, length(terms) as size from (
                -- The sum and the OFFSET make the planner use the index of terms, and no other.
                select seq, terms from document_rows
                where collection_id + 0 = own and terms @@ quote_literal(term)::tsquery and vector_id is not null
                offset 0
            ) matching limit most_read
        ) d
    ), weights as (
        -- For a term in more documents than were read, how far the reading got tells how common it is.
        select term, ln(1 + total / case when count(*) < most_read then count(*)
                                         else count(*) * span / (max(seq) - min(seq) + 1) end) ^ 1.5 as rarity
        from postings group by term
    ), candidates as (
        select seq from postings join weights using (term)
        group by seq, size order by sum(rarity) / sqrt(size + 10) desc, seq limit 200
    ), best as (
        select vector_id,
               max((select sum(rarity) from weights where terms @@ quote_literal(term)::tsquery)
                   / sqrt(length(terms) + 10)) as score
        from candidates c, lateral (
            select vector_id, terms from document_rows where (collection_id, seq) = (own, c.seq) offset 0
        ) d
        group by vector_id order by score desc, vector_id limit 20
    ), weighted as (
        select (score / max(score) over ()) ^ 3 as weight, embedding
        from best b join vectors v on (v.collection_id, v.vector_id) = (own, b.vector_id)
    ), parts as (
        select weight / sum(weight) over () / vector_norm(embedding) as weight, embedding from weighted
        union all
        -- A mean of several vectors is near the collection's own mean, and so near whatever is vague.
        -- Taking most of that away leaves the subject. The order of hashes gives a fair sample.
        select -0.75 / avg(vector_norm(embedding)), avg(embedding)
        from (select embedding from vectors
              where collection_id = own
                and space = (select ('x' || left(fingerprint, 15))::bit(60)::bigint from collections
                             where collection_id = own)
              order by input_hash limit 200) sample
        having exists (select from best)
    )
    select array_agg(value order by place)::vector into query
    from (select place, sum(weight * number)::real as value
          from (select * from parts offset 0) scaled, unnest(embedding::real[]) with ordinality numbers (number, place)
          group by place) sums;
    return query select * from best_matches(own, query, '', k, metadata);
end $$;

create index assignment_rows_unsettled on store.assignment_rows (collection_id, topic_id) where not is_settled;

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
                                         else count(*) * span / (max(seq) - min(seq) + 1) end) as idf
        from postings group by term
    ), candidates as (
        select seq from postings join weights using (term)
        group by seq, size order by sum(idf) / sqrt(size + 10) desc, seq limit 200
    ), best as (
        select vector_id,
               max((select sum(idf) from weights where terms @@ quote_literal(term)::tsquery)
                   / sqrt(length(terms) + 10)) as score
        from candidates c, lateral (
            select vector_id, terms from document_rows where (collection_id, seq) = (own, c.seq) offset 0
        ) d
        group by vector_id order by score desc, vector_id limit 10
    ), weighted as (
        select vector_id, (score / max(score) over ()) ^ 4 as weight from best
    )
    select array_agg(mean order by place)::vector into query
    from (
        select place, sum(weight * number)::real as mean
        from (select weight / vector_norm(embedding) as weight, embedding from weighted w
              join vectors v on (v.collection_id, v.vector_id) = (own, w.vector_id) offset 0) scaled,
             unnest(embedding::real[]) with ordinality numbers (number, place)
        group by place
    ) means;
    return query select * from best_matches(own, query, '', k, metadata);
end $$;

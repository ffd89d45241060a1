create or replace view store.duplicates as
select c.name as collection, d.id as document_id, k.id as keeper_id, d.text, g.similarity,
       g.difference, (a.settings ->> 'threshold')::double precision as threshold,
       exists (select from store.duplicate_rows older
               where (older.collection_id, older.keeper_seq, older.words_hash)
                     = (g.collection_id, g.keeper_seq, g.words_hash)
                 and older.position < g.position) as is_copy
from store.collections c
join store.analyses a on a.collection_id = c.collection_id and a.kind = 'duplicates'
join store.duplicate_rows g on g.collection_id = c.collection_id
join store.document_rows d on (d.collection_id, d.seq) = (g.collection_id, g.seq)
join store.document_rows k on (k.collection_id, k.seq) = (g.collection_id, g.keeper_seq);
comment on column store.duplicates.is_copy
    is 'Whether it repeats an older member word for word, so that store.unique_documents leaves it out.';

-- Unicode has two capitals that do not simply map to one small letter. A dotted İ becomes two
-- characters, and Σ has another form at the end of a word.
alter function store.search_terms rename to search_terms_by_letter;
comment on function store.search_terms_by_letter is 'Internal: search_terms, lowering one letter at a time.';
create function store.search_terms(text text) returns text[]
language sql immutable set standard_conforming_strings = on as $$
    select store.search_terms_by_letter(regexp_replace(
        replace(normalize(text, nfkc), 'İ', U&'i\0307'),
        '(?<=[A-Za-z\u0386-\u03ff\u1f00-\u1fff])Σ(?![A-Za-z\u0386-\u03ff\u1f00-\u1fff])', 'ς', 'g'))
$$;
comment on function store.search_terms is 'Internal: the terms of a text, as documents are indexed by.';

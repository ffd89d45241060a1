-- The schema after the newest migration. `make reference` writes it; nothing runs it.


CREATE SCHEMA store;

CREATE TYPE store.match AS (
	id text,
	similarity double precision,
	text text
);

CREATE FUNCTION store.add(collection text, id text, text text, metadata jsonb DEFAULT '{}'::jsonb, created_at timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    select store.enqueue(collection, 'put', id, text, coalesce(metadata, '{}'), created_at)
$$;

CREATE FUNCTION store.as_number(value text) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    select case when length(value) <= 100
                 and value ~ '^[ \t\r\n]*[-+]?(?:[0-9]+(?:[.][0-9]*)?|[.][0-9]+)(?:[eE][-+]?[0-9][0-9]?)?[ \t\r\n]*$'
                then value::numeric end
$_$;

CREATE FUNCTION store.best_matches(collection integer, query public.vector, other_than text, k integer, metadata jsonb) RETURNS SETOF store.match
    LANGUAGE plpgsql STABLE
    SET search_path TO 'store', 'public'
    AS $$
declare
    candidates bigint[];
    quick store.match[];
begin
    if query is null then
        return;
    end if;
    candidates := nearest_vectors(collection, query, k, coalesce(metadata, '{}') <> '{}', null);
    if candidates is not null then
        quick := array(select hit from closest(collection, query, other_than, metadata, -1, k, candidates) hit);
    end if;
    if cardinality(quick) = k then
        return query select * from unnest(quick);
    else
        return query select * from closest(collection, query, other_than, metadata, -1, k, null);
    end if;
end $$;

CREATE FUNCTION store.breakdown(collection text, key text) RETURNS TABLE(topic_id integer, topic text, value text, documents bigint, share double precision, lift double precision)
    LANGUAGE plpgsql STABLE
    SET search_path TO 'store', 'public'
    AS $$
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

CREATE FUNCTION store.closest(collection integer, query public.vector, other_than text, metadata jsonb, threshold double precision, k integer, candidates bigint[]) RETURNS SETOF store.match
    LANGUAGE plpgsql STABLE
    SET search_path TO 'store', 'public'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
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

CREATE FUNCTION store.collection_id(collection text) RETURNS integer
    LANGUAGE plpgsql STABLE
    AS $$
declare
    own integer := (select c.collection_id from store.collections c where c.name = collection);
begin
    if own is null then
        raise no_data_found using message = format('There is no collection %L', collection);
    end if;
    return own;
end $$;

CREATE FUNCTION store.differences(collection text, key text, first_value text, second_value text) RETURNS TABLE(topic_id integer, topic text, first_documents bigint, first_share double precision, second_documents bigint, second_share double precision)
    LANGUAGE sql STABLE
    SET search_path TO 'store', 'public'
    AS $$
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

CREATE FUNCTION store.duplicates_of(collection text, id text, threshold double precision, metadata jsonb DEFAULT '{}'::jsonb) RETURNS SETOF store.match
    LANGUAGE sql STABLE
    SET search_path TO 'store', 'public'
    AS $$
    select hit.*
    from locate(collection, id) target,
         closest(target.collection_id, target.embedding, id, metadata, threshold, null,
                 nearest_vectors(target.collection_id, target.embedding, null, false, threshold)) hit
$$;

CREATE FUNCTION store.enqueue(collection text, action text, id text, text text, metadata jsonb, created_at timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    AS $_$
declare
    own integer := store.collection_id(collection);
    problem text := case
        when id is null or id !~ '^\S(.*\S)?$' then 'The id is blank, or has spaces around it'
        when octet_length(id) > 1000 then 'The id is over the limit of 1,000 bytes'
        when action = 'remove' then null
        when text is null then 'The text is NULL'
        when length(text) > 5000000 then 'The text is over the limit of 5,000,000 characters'
        when jsonb_typeof(metadata) <> 'object' then 'The metadata must be a JSON object'
        when (select model from store.collections where collection_id = own) = 'supplied vectors'
            then format('%L holds your own vectors, so it has no model to embed a text with', collection)
    end;
begin
    if problem is not null then
        raise invalid_parameter_value using message = problem;
    end if;
    insert into store.queue (collection_id, link_id, action, id, text, metadata, created_at)
    values (own, 0, action, id, text, metadata, created_at);
end $_$;

CREATE FUNCTION store.fisher_p_value(count bigint, previous_count bigint, total bigint, previous_total bigint) RETURNS double precision
    LANGUAGE sql IMMUTABLE
    AS $$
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

CREATE FUNCTION store.fold(text text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    SET standard_conforming_strings TO 'on'
    AS $$
begin
    text := regexp_replace(
        text,
        '[\u0001-\u0003\u00ad\u034f\u061c\u115f\u1160\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0]',
        '', 'g');
    text := translate(normalize(text, nfkc), '٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹߀߁߂߃߄߅߆߇߈߉०१२३…
    text := replace(replace(translate(text, U&'\0901ऑऩऱऴ\093c', U&'\0902आनरळ'), 'ॅं', 'ं'), 'ॉं', 'ां');
    text := regexp_replace(text, '[ङञणन]्(?=[क-घच-झट-ढत-धस])|म्(?=[प-भ])', 'ं', 'g');
    text := regexp_replace(text, '(?<=[अ-हा-ौ])यी', 'ई', 'g');
    return regexp_replace(text, '(?<=[अ-हा-ौ])ये', 'ए', 'g');
end $$;

CREATE FUNCTION store.followed_table(link_id integer, schema_name text, table_name text) RETURNS oid
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
begin
    return coalesce(
        (select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace
         where nspname = schema_name::name and relname = table_name::name and relkind in ('r', 'p')),
        (select min(tgrelid) from pg_trigger join pg_proc p on p.oid = tgfoid
         where proname = ('queue_changes_' || link_id)::name and pronamespace = 'store'::regnamespace
           and tgparentid = 0));
end $$;

CREATE FUNCTION store.has_misplaced(collection integer, topic integer, documents double precision) RETURNS boolean
    LANGUAGE sql STABLE
    SET search_path TO 'store', 'public'
    AS $$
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

CREATE FUNCTION store.link_states() RETURNS TABLE(name text, instance text, version bigint, has_namer boolean, link_id integer, has_changes boolean, shape text, needs_comparison boolean)
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
begin
    return query
    select c.name, concat(c.instance, c.tableoid), c.version, c.namer is not null, l.link_id,
           queued.actions && case when l.is_paused then '{put,delete}' else '{put,delete,remove,load}'::text[] end,
           l.shape, 'compare' = any(queued.actions) or l.shape is distinct from l.compared_shape
    from store.collections c,
    lateral (select 0, false, null, null
             union all
             select link_id, is_paused, shape,
                    store.table_shape(store.followed_table(link_id, schema_name, table_name))
             from store.links where collection_id = c.collection_id
             offset 0) l (link_id, is_paused, compared_shape, shape),
    lateral (select array(
        select wanted from unnest('{put,delete,remove,load,compare}'::text[]) wanted,
        lateral (select from store.queue q
                 where (q.collection_id, q.link_id, q.action) = (c.collection_id, l.link_id, wanted)
                 order by position limit 1) first) offset 0) queued (actions)
    order by c.name, l.link_id;
end $$;

CREATE FUNCTION store.locate(collection text, id text, OUT collection_id integer, OUT embedding public.vector) RETURNS record
    LANGUAGE plpgsql STABLE
    SET search_path TO 'store', 'public'
    AS $$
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

CREATE FUNCTION store.measure(collection text, key text) RETURNS TABLE(topic_id integer, topic text, documents bigint, mean double precision, impact double precision)
    LANGUAGE sql STABLE
    SET search_path TO 'store', 'public'
    AS $$
    select * from measure_among(require_number(collection, key), key, false, null) where id <> 0
$$;

CREATE FUNCTION store.measure_among(collection integer, key text, of_tags boolean, seqs bigint[]) RETURNS TABLE(id integer, name text, documents bigint, mean double precision, impact double precision)
    LANGUAGE plpgsql STABLE
    SET search_path TO 'store', 'public'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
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

CREATE FUNCTION store.nearest(collection text, vector public.vector, k integer, metadata jsonb DEFAULT '{}'::jsonb) RETURNS SETOF store.match
    LANGUAGE plpgsql STABLE
    SET search_path TO 'store', 'public'
    AS $$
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

CREATE FUNCTION store.nearest_vectors(collection integer, query public.vector, k integer, is_filtered boolean, threshold double precision) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET search_path TO 'store', 'public'
    AS $_$
declare
    -- For a recall of 0.99 at a million vectors. A cell has about 250, so up to 100,000 are all read.
    cells_read constant integer := 400;
    cells_read_first constant integer := 30;
    -- Looking up more vectors than this costs about as much as a scan.
    most_proposed constant integer := 10000;
    -- A filter must find its k among these, or the caller scans.
    wanted bigint := case when is_filtered then 20 * k::bigint else k::bigint end + 1;
    c record;
    index_table regclass;
    is_visible boolean;
    away vector;
    coordinates vector;
    rest real;
    cells smallint[];
    proposed bigint[];
    nearest bigint[];
begin
    select indexed_up_to, ('x' || left(fingerprint, 15))::bit(60)::bigint as space
    into c from collections where collection_id = collection;
    index_table := to_regclass(format('store.search_index_%s_%s', collection, c.indexed_up_to));
    if query is null or index_table is null or not has_table_privilege(index_table, 'select')
       or not has_table_privilege('store.search_layouts', 'select')
       or threshold is null and coalesce(wanted not between 1 and 1001, true) then
        return null;
    end if;
    select l2_normalize(query) - mean into away from search_layouts where collection_id = collection;
    select array_agg(-(away <#> axis) order by place)::real[]::vector into coordinates
    from search_layouts, unnest(axes) with ordinality listed (axis, place) where collection_id = collection;
    rest := sqrt(greatest(0, vector_norm(away) ^ 2 - vector_norm(coordinates) ^ 2));
    begin
        -- An index that was built after this snapshot looks empty.
        execute format('select exists (select from %s)', index_table) into is_visible;
        if not is_visible then
            return null;
        elsif threshold is null then
            cells := array(select place - 1 from search_layouts, unnest(directions) with ordinality listed (direction, place)
                           where collection_id = collection order by direction <#> coordinates limit cells_read);
            -- What the axes leave out of two neighbours agrees only in part, so half of the query's rest is used.
            -- Sorting a row costs more than measuring it, so the best cells set a distance that the rest must beat.
            execute format(
                'select array(
                     select vector_id from %1$s
                     where cell = any($2) and sketch <-> $1::halfvec <= (select coalesce((
                         select sketch <-> $1::halfvec from %1$s where cell = any($3) order by 1 offset %2$s limit 1
                     ), ''infinity''))
                     order by sketch <-> $1::halfvec limit %2$s)',
                index_table, 1000 + 4 * wanted
            ) into proposed using coordinates::real[] || (rest / 2)::real, cells, cells[:cells_read_first];
        else
            -- Sketches are never further apart than their vectors, so this misses none. The slack covers rounding.
            execute format(
                'select array(select vector_id from %s where sketch <-> $1::halfvec <= $2 limit %s)',
                index_table, most_proposed
            ) into proposed using coordinates::real[] || rest, sqrt(2 * greatest(0, 1 - threshold) + 1e-4) + 0.004;
        end if;
    exception when undefined_table then
        return null;  -- a newer index has just replaced it
    end;
    if cardinality(proposed) = most_proposed then
        return null;
    end if;
    execute format(
        'select array(select vector_id from (
                          select v.* from unnest($1) proposal (id), lateral (
                              select vector_id, embedding from vectors
                              where collection_id = %1$s and vector_id = proposal.id limit 1) v
                          union all
                          select vector_id, embedding from vectors
                          where collection_id = %1$s and space = %2$s and vector_id > %3$s
                      ) candidates
                      where $3 is null or 1 - (embedding <=> $2) >= $3
                      order by embedding <=> $2 limit $4)',
        collection, c.space, c.indexed_up_to
    ) into nearest using proposed, query, threshold, case when threshold is null then wanted end;
    return nearest;
end $_$;

CREATE FUNCTION store.neighbours(collection text, id text, k integer, metadata jsonb DEFAULT '{}'::jsonb) RETURNS SETOF store.match
    LANGUAGE sql STABLE
    SET search_path TO 'store', 'public'
    AS $$
    select hit.*
    from locate(collection, id) own, best_matches(own.collection_id, own.embedding, id, k, metadata) hit
$$;

CREATE FUNCTION store.remove(collection text, id text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    select store.enqueue(collection, 'remove', id, null, null, null)
$$;

CREATE FUNCTION store.require_number(collection text, key text) RETURNS integer
    LANGUAGE plpgsql STABLE
    SET search_path TO 'store', 'public'
    AS $$
declare
    own integer := store.collection_id(collection);
begin
    if not exists (select from document_rows where collection_id = own
                   and as_number(coalesce(metadata ->> key, metadata ->> regexp_replace(key, '^metadata\.', ''))) is not null) then
        raise no_data_found using message = format('No document in %L has a number under the key %L', collection, key);
    end if;
    return own;
end $$;

CREATE FUNCTION store.search(collection text, text text, k integer, metadata jsonb DEFAULT '{}'::jsonb) RETURNS SETOF store.match
    LANGUAGE plpgsql STABLE
    SET search_path TO 'store', 'public'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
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

CREATE FUNCTION store.search_terms(text text) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
    select store.split_terms(store.fold(text))
$$;

CREATE FUNCTION store.search_terms_by_letter(text text) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    SET standard_conforming_strings TO 'on'
    AS $$
    with plain as (
        select regexp_replace(
            translate(
                normalize(regexp_replace(text, '[\u00ad\u200b\u200e\u200f\u2060\ufeff]', '', 'g'), nfkc),
                'ABCDEFGHIJKLMNOPQRSTUVWXYZÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖØÙÚÛÜÝÞĀĂĄĆĈĊČ…
            '[^\U00000030-\U00000039\U00000041-\U0000005a\U00000061-\U0000007a\U…
    ), found as (
        select place, parts[1] as unspaced, parts[2] as spaced
        from plain, regexp_matches(
            words, '([\U00000e01-\U00000e3a\U00000e40-\U00000e5b\U00001100-\U000…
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

CREATE FUNCTION store.split_terms(text text) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    SET standard_conforming_strings TO 'on'
    AS $$
    select store.search_terms_by_letter(regexp_replace(
        replace(normalize(text, nfkc), 'İ', U&'i\0307'),
        '(?<=[A-Za-z\u0386-\u03ff\u1f00-\u1fff])Σ(?![A-Za-z\u0386-\u03ff\u1f00-\u1fff])', 'ς', 'g'))
$$;

CREATE FUNCTION store.table_shape(relation oid) RETURNS text
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
begin
    return (
        with recursive parts (part) as (
            select relation union select inhrelid from pg_inherits join parts on inhparent = part
        )
        select md5(coalesce(string_agg(version, ',' order by version collate "C"), '')) from (
            select concat(oid, ' ', xmin) from pg_class where oid = any(array(select part from parts))
            union all
            select concat(oid, ' ', xmin) from pg_trigger
            where tgrelid = any(array(select part from parts)) and not tgisinternal
            union all
            select concat(attnum, ' ', a.xmin, (
                       select array_agg(e.xmin::text order by e.oid) from pg_type t, pg_enum e
                       where t.oid = atttypid and enumtypid = any(array[t.oid, typelem, typbasetype])))
            from pg_attribute a where attrelid = relation and attnum > 0
        ) versions (version));
end $$;

CREATE FUNCTION store.tag_measure(collection text, key text) RETURNS TABLE(tag text, documents bigint, mean double precision, impact double precision)
    LANGUAGE sql STABLE
    SET search_path TO 'store', 'public'
    AS $$
    select name, documents, mean, impact from measure_among(require_number(collection, key), key, true, null) where id <> 0
$$;

CREATE FUNCTION store.trend_verdicts(collection integer, topic_ids integer[], counts bigint[], previous_counts bigint[], total bigint, previous_total bigint) RETURNS TABLE(topic_id integer, direction text, p_value double precision)
    LANGUAGE sql STABLE
    SET search_path TO 'store', 'public'
    AS $$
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

CREATE FUNCTION store.trending(collection text, since timestamp with time zone, until timestamp with time zone, metadata jsonb DEFAULT '{}'::jsonb) RETURNS TABLE(topic_id integer, topic text, count bigint, share double precision, previous_count bigint, previous_share double precision, lift double precision, direction text)
    LANGUAGE sql STABLE
    SET search_path TO 'store', 'public'
    SET "TimeZone" TO 'UTC'
    AS $$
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

CREATE TABLE store.alembic_version (
    version_num character varying(32) NOT NULL
);

CREATE TABLE store.alert_rows (
    collection_id integer NOT NULL,
    day date NOT NULL,
    topic_id integer NOT NULL,
    tag_id integer NOT NULL,
    documents bigint NOT NULL,
    usual double precision NOT NULL,
    is_current boolean NOT NULL,
    unposted_since timestamp with time zone
);

CREATE TABLE store.collections (
    collection_id integer NOT NULL,
    name text NOT NULL,
    model text NOT NULL,
    fingerprint text NOT NULL,
    dimensions integer,
    preparation jsonb NOT NULL,
    model_state bytea,
    version bigint DEFAULT 0 NOT NULL,
    indexed_up_to bigint,
    model_options jsonb DEFAULT '{}'::jsonb NOT NULL,
    namer text,
    instance uuid DEFAULT gen_random_uuid() NOT NULL
);

CREATE TABLE store.tag_rows (
    collection_id integer NOT NULL,
    tag_id integer NOT NULL,
    name text NOT NULL,
    descriptions text[] NOT NULL,
    state bytea,
    low double precision,
    high double precision,
    questions bigint[],
    described bytea,
    topic_id integer,
    is_listed boolean DEFAULT false NOT NULL
);

CREATE TABLE store.topic_rows (
    collection_id integer NOT NULL,
    topic_id integer NOT NULL,
    theme_id integer,
    label text NOT NULL,
    keywords text[] NOT NULL,
    is_live boolean DEFAULT true NOT NULL,
    is_named boolean DEFAULT false NOT NULL,
    is_shaped boolean DEFAULT false CONSTRAINT topic_rows_is_merged_not_null NOT NULL,
    is_hidden boolean DEFAULT false NOT NULL,
    description text DEFAULT ''::text NOT NULL,
    quoted bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    named_size bigint,
    namer text,
    is_written boolean DEFAULT false NOT NULL,
    tone text DEFAULT 'neutral'::text NOT NULL,
    is_general boolean DEFAULT false NOT NULL,
    is_joined boolean DEFAULT false NOT NULL
);

CREATE VIEW store.alerts AS
 SELECT c.name AS collection,
    a.day,
    t.topic_id,
    g.name AS tag,
    COALESCE(t.label, g.name, 'All documents'::text) AS name,
    a.documents,
    a.usual
   FROM (((store.collections c
     JOIN store.alert_rows a USING (collection_id))
     LEFT JOIN store.topic_rows t ON ((((t.collection_id = a.collection_id) AND (t.topic_id = a.topic_id)) AND t.is_live AND (NOT t.is_hidden))))
     LEFT JOIN store.tag_rows g ON (((g.collection_id = a.collection_id) AND (g.tag_id = a.tag_id))))
  WHERE (a.is_current AND ((a.topic_id = 0) OR (t.topic_id IS NOT NULL)) AND ((a.tag_id = 0) OR (g.tag_id IS NOT NULL)));

CREATE TABLE store.analyses (
    collection_id integer NOT NULL,
    kind text NOT NULL,
    version bigint NOT NULL,
    settings jsonb NOT NULL,
    facts jsonb NOT NULL,
    state bytea
);

CREATE TABLE store.assignment_rows (
    collection_id integer NOT NULL,
    vector_id bigint NOT NULL,
    topic_id integer,
    score real NOT NULL,
    is_settled boolean NOT NULL
);

CREATE TABLE store.links (
    collection_id integer NOT NULL,
    link_id integer NOT NULL,
    source text NOT NULL,
    options jsonb NOT NULL,
    columns text[] NOT NULL,
    shape text,
    schema_name text,
    table_name text,
    compared_at timestamp with time zone,
    problem text,
    is_paused boolean DEFAULT false NOT NULL
);

CREATE TABLE store.queue (
    collection_id integer NOT NULL,
    link_id integer NOT NULL,
    "position" bigint DEFAULT ((date_part('epoch'::text, clock_timestamp()) * ('1000000'::numeric)::double precision))::bigint NOT NULL,
    action text NOT NULL,
    id text,
    text text,
    metadata jsonb,
    created_at timestamp with time zone,
    queued_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    holder uuid
)
WITH (vacuum_truncate=off, autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

ALTER TABLE ONLY store.queue REPLICA IDENTITY FULL;

CREATE TABLE store.stalled_changes (
    collection_id integer NOT NULL,
    link_id integer NOT NULL,
    "position" bigint NOT NULL,
    id text NOT NULL,
    reason text,
    text text,
    metadata jsonb,
    created_at timestamp with time zone
);

ALTER TABLE ONLY store.stalled_changes REPLICA IDENTITY FULL;

CREATE VIEW store.backlog AS
 SELECT c.name AS collection,
    GREATEST(q.pending, l.changed) AS pending,
    s.failed,
    q.oldest_at,
    q.held,
    l.problem,
    l.compared_at
   FROM store.collections c,
    LATERAL ( SELECT count(*) AS pending,
            min(queue.queued_at) AS oldest_at,
            count(*) FILTER (WHERE ((queue.action <> 'compare'::text) AND (queue.link_id IN ( SELECT links.link_id
                   FROM store.links
                  WHERE links.is_paused)))) AS held
           FROM store.queue
          WHERE (queue.collection_id = c.collection_id)) q,
    LATERAL ( SELECT count(*) AS failed
           FROM store.stalled_changes
          WHERE (stalled_changes.collection_id = c.collection_id)) s,
    LATERAL ( SELECT count(*) FILTER (WHERE (links.shape IS DISTINCT FROM store.table_shape(store.followed_table(links.link_id, links.schema_name, links.table_name)))) AS changed,
            string_agg(((links.source || ': '::text) || links.problem), ' '::text ORDER BY links.link_id) AS problem,
                CASE
                    WHEN every((links.compared_at IS NOT NULL)) THEN min(links.compared_at)
                    ELSE NULL::timestamp with time zone
                END AS compared_at
           FROM store.links
          WHERE (links.collection_id = c.collection_id)) l;

CREATE TABLE store.blocked_ids (
    collection_id integer NOT NULL,
    id_hash bytea NOT NULL
);

CREATE TABLE store.changes (
    collection_id integer NOT NULL,
    version bigint NOT NULL,
    aspect text NOT NULL,
    ids bigint[] NOT NULL
);

ALTER TABLE store.collections ALTER COLUMN collection_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME store.collections_collection_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE store.corrections (
    collection_id integer NOT NULL,
    run_id integer NOT NULL,
    earlier jsonb CONSTRAINT corrections_topics_not_null NOT NULL,
    wording jsonb,
    seqs bigint[] NOT NULL,
    topic_ids integer[] NOT NULL,
    newest_seq bigint NOT NULL,
    scores real[]
);

CREATE TABLE store.decision_rows (
    collection_id integer NOT NULL,
    seq bigint NOT NULL,
    other_seq bigint NOT NULL,
    same boolean NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT ordered_pair CHECK ((seq < other_seq))
);

CREATE TABLE store.displaced_rows (
    collection_id integer CONSTRAINT duplicate_rows_collection_id_not_null NOT NULL,
    seq bigint CONSTRAINT duplicate_rows_seq_not_null NOT NULL,
    keeper_seq bigint CONSTRAINT duplicate_rows_keeper_seq_not_null NOT NULL,
    "position" bigint CONSTRAINT duplicate_rows_position_not_null NOT NULL,
    similarity double precision CONSTRAINT duplicate_rows_similarity_not_null NOT NULL,
    difference text CONSTRAINT duplicate_rows_difference_not_null NOT NULL,
    words_hash bytea CONSTRAINT duplicate_rows_words_hash_not_null NOT NULL
);

CREATE TABLE store.document_rows (
    collection_id integer NOT NULL,
    seq bigint NOT NULL,
    vector_id bigint,
    version bigint NOT NULL,
    created_at timestamp with time zone,
    id text NOT NULL,
    source text NOT NULL,
    label text,
    text_hash bytea NOT NULL,
    content_hash bytea NOT NULL,
    metadata jsonb NOT NULL,
    text text NOT NULL,
    terms tsvector NOT NULL,
    row_hash bytea,
    path text,
    row_digest bigint
);

ALTER TABLE store.document_rows ALTER COLUMN seq ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME store.document_rows_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE store.tag_members (
    collection_id integer NOT NULL,
    tag_id integer NOT NULL,
    seq bigint NOT NULL,
    score real NOT NULL,
    answer boolean,
    answered_at timestamp with time zone
);

CREATE VIEW store.document_tags AS
 SELECT c.name AS collection,
    d.id AS document_id,
    t.name AS tag,
    m.score,
    (m.answer IS NOT NULL) AS confirmed,
    d.text,
    d.created_at,
    d.metadata
   FROM (((store.collections c
     JOIN store.tag_rows t USING (collection_id))
     JOIN store.tag_members m USING (collection_id, tag_id))
     JOIN store.document_rows d USING (collection_id, seq))
  WHERE (m.answer IS NOT FALSE);

CREATE TABLE store.duplicate_rows (
    collection_id integer NOT NULL,
    seq bigint NOT NULL,
    keeper_seq bigint NOT NULL,
    "position" bigint NOT NULL,
    similarity double precision NOT NULL,
    difference text NOT NULL,
    words_hash bytea NOT NULL
);

CREATE TABLE store.theme_rows (
    collection_id integer NOT NULL,
    theme_id integer NOT NULL,
    label text NOT NULL,
    is_named boolean DEFAULT false NOT NULL,
    namer text
);

CREATE VIEW store.document_topics AS
 SELECT c.name AS collection,
    d.id AS document_id,
    d.text,
    d.created_at,
    d.metadata,
    t.topic_id,
    t.label AS topic,
    t.theme_id,
    h.label AS theme,
        CASE
            WHEN (t.topic_id IS NOT NULL) THEN a.score
            ELSE NULL::real
        END AS score,
    k.id AS keeper_id
   FROM ((((((store.collections c
     JOIN store.document_rows d ON ((d.collection_id = c.collection_id)))
     LEFT JOIN store.assignment_rows a ON (((a.collection_id = d.collection_id) AND (a.vector_id = d.vector_id))))
     LEFT JOIN store.topic_rows t ON ((((t.collection_id = a.collection_id) AND (t.topic_id = a.topic_id)) AND (NOT t.is_hidden))))
     LEFT JOIN store.theme_rows h ON (((h.collection_id = t.collection_id) AND (h.theme_id = t.theme_id))))
     LEFT JOIN store.duplicate_rows g ON (((g.collection_id = d.collection_id) AND (g.seq = d.seq))))
     LEFT JOIN store.document_rows k ON (((k.collection_id = g.collection_id) AND (k.seq = g.keeper_seq))))
  WHERE (d.vector_id IS NOT NULL);

CREATE TABLE store.vectors (
    collection_id integer NOT NULL,
    vector_id bigint NOT NULL,
    space bigint NOT NULL,
    input_hash bytea NOT NULL,
    embedding public.vector NOT NULL
);

CREATE VIEW store.documents AS
 SELECT c.name AS collection,
    d.id,
    d.text,
    d.source,
    d.metadata,
    d.created_at,
    d.label,
    v.embedding
   FROM ((store.collections c
     JOIN store.document_rows d USING (collection_id))
     LEFT JOIN store.vectors v USING (collection_id, vector_id));

CREATE VIEW store.duplicate_decisions AS
 SELECT c.name AS collection,
    d.id AS document_id,
    o.id AS other_id,
    m.same,
    m.at
   FROM (((store.collections c
     JOIN store.decision_rows m USING (collection_id))
     JOIN store.document_rows d USING (collection_id, seq))
     JOIN store.document_rows o ON (((o.collection_id = m.collection_id) AND (o.seq = m.other_seq))));

CREATE VIEW store.duplicates AS
 SELECT c.name AS collection,
    d.id AS document_id,
    k.id AS keeper_id,
    d.text,
    g.similarity,
    g.difference,
    ((a.settings ->> 'threshold'::text))::double precision AS threshold,
    (EXISTS ( SELECT
           FROM store.duplicate_rows older
          WHERE (((older.collection_id = g.collection_id) AND (older.keeper_seq = g.keeper_seq) AND (older.words_hash = g.words_hash)) AND (older."position" < g."position")))) AS is_copy
   FROM ((((store.collections c
     JOIN store.analyses a ON (((a.collection_id = c.collection_id) AND (a.kind = 'duplicates'::text))))
     JOIN store.duplicate_rows g ON ((g.collection_id = c.collection_id)))
     JOIN store.document_rows d ON (((d.collection_id = g.collection_id) AND (d.seq = g.seq))))
     JOIN store.document_rows k ON (((k.collection_id = g.collection_id) AND (k.seq = g.keeper_seq))));

CREATE TABLE store.event_rows (
    collection_id integer NOT NULL,
    run_id integer NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    topic_id integer NOT NULL,
    event text NOT NULL,
    other_topic_id integer,
    CONSTRAINT known_event CHECK ((event = ANY (ARRAY['born'::text, 'split'::text, 'merged'::text, 'retired'::text, 'renamed'::text])))
);

ALTER TABLE ONLY store.event_rows REPLICA IDENTITY FULL;

CREATE TABLE store.example_rows (
    collection_id integer NOT NULL,
    topic_id integer NOT NULL,
    rank integer NOT NULL,
    seq bigint NOT NULL,
    CONSTRAINT positive_rank CHECK ((rank > 0))
);

CREATE TABLE store.leases (
    collection_id integer NOT NULL,
    subject text NOT NULL,
    holder uuid NOT NULL,
    backend integer NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE store.likely_rows (
    collection_id integer NOT NULL,
    seq bigint NOT NULL,
    original_seq bigint NOT NULL,
    score real NOT NULL
);

CREATE VIEW store.likely_duplicates AS
 SELECT c.name AS collection,
    d.id AS document_id,
    o.id AS original_id,
    ( SELECT (count(*))::integer AS count
           FROM store.likely_rows b
          WHERE (((b.collection_id = l.collection_id) AND (b.seq = l.seq)) AND (ROW(b.score, l.original_seq) >= ROW(l.score, b.original_seq)))) AS rank,
    l.score,
    d.text,
    o.text AS original_text
   FROM (((store.collections c
     JOIN store.likely_rows l USING (collection_id))
     JOIN store.document_rows d USING (collection_id, seq))
     JOIN store.document_rows o ON (((o.collection_id = l.collection_id) AND (o.seq = l.original_seq))));

ALTER TABLE store.links ALTER COLUMN link_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME store.links_link_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW store.live_leases AS
 SELECT collection_id,
    subject,
    holder
   FROM store.leases
  WHERE ((expires_at > clock_timestamp()) AND (backend IN ( SELECT pg_stat_activity.pid
           FROM pg_stat_activity)));

CREATE TABLE store.map_points (
    collection_id integer NOT NULL,
    seq bigint NOT NULL,
    x real NOT NULL,
    y real NOT NULL
);

CREATE TABLE store.outlier_rows (
    collection_id integer NOT NULL,
    vector_id bigint NOT NULL,
    score real NOT NULL,
    nearest_topic_id integer
);

CREATE VIEW store.outliers AS
 SELECT c.name AS collection,
    d.id AS document_id,
    o.score,
    t.topic_id AS nearest_topic_id,
    t.label AS nearest_topic,
    d.text
   FROM (((store.collections c
     JOIN store.outlier_rows o USING (collection_id))
     JOIN store.document_rows d USING (collection_id, vector_id))
     LEFT JOIN store.topic_rows t ON ((((t.collection_id = o.collection_id) AND (t.topic_id = o.nearest_topic_id)) AND t.is_live AND (NOT t.is_hidden))));

CREATE TABLE store.passages (
    collection_id integer NOT NULL,
    vector_id bigint NOT NULL,
    number integer NOT NULL,
    embedding public.vector NOT NULL,
    text text NOT NULL
);
ALTER TABLE ONLY store.passages ALTER COLUMN embedding SET STORAGE MAIN;

CREATE TABLE store.prediction_rows (
    collection_id integer NOT NULL,
    seq bigint NOT NULL,
    label text NOT NULL,
    confidence real NOT NULL
);

CREATE VIEW store.predictions AS
 SELECT c.name AS collection,
    d.id AS document_id,
    p.label,
    p.confidence
   FROM ((store.collections c
     JOIN store.prediction_rows p USING (collection_id))
     JOIN store.document_rows d USING (collection_id, seq))
  WHERE (d.label IS NULL);

CREATE TABLE store.reject_rows (
    collection_id integer NOT NULL,
    source text NOT NULL,
    line bigint NOT NULL,
    reason text NOT NULL,
    raw text NOT NULL
);

ALTER TABLE ONLY store.reject_rows REPLICA IDENTITY FULL;

CREATE VIEW store.rejects AS
 SELECT c.name AS collection,
    r.source,
    r.line,
    r.reason,
    r.raw
   FROM (store.collections c
     JOIN ( SELECT reject_rows.collection_id,
            reject_rows.source,
            reject_rows.line,
            reject_rows.reason,
            reject_rows.raw
           FROM store.reject_rows
        UNION ALL
         SELECT s.collection_id,
            COALESCE(l.source, 'sql'::text) AS "coalesce",
            NULL::bigint,
            s.reason,
            s.id
           FROM (store.stalled_changes s
             LEFT JOIN store.links l USING (collection_id, link_id))
          WHERE (s.reason IS NOT NULL)) r USING (collection_id));

CREATE TABLE store.retained_decisions (
    collection_id integer CONSTRAINT decision_rows_collection_id_not_null NOT NULL,
    seq bigint CONSTRAINT decision_rows_seq_not_null NOT NULL,
    other_seq bigint CONSTRAINT decision_rows_other_seq_not_null NOT NULL,
    same boolean CONSTRAINT decision_rows_same_not_null NOT NULL,
    at timestamp with time zone CONSTRAINT decision_rows_at_not_null NOT NULL,
    deleted_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE store.retained_documents (
    collection_id integer NOT NULL,
    key bytea NOT NULL,
    seq bigint NOT NULL,
    label text,
    answers jsonb,
    deleted_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE store.retained_vectors (
    collection_id integer NOT NULL,
    input_hash bytea NOT NULL,
    embedding public.vector,
    passages public.vector[],
    topic_id integer,
    score real,
    is_settled boolean,
    deleted_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE store.run_rows (
    run_id integer NOT NULL,
    collection_id integer NOT NULL,
    kind text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    status text NOT NULL,
    parameters jsonb NOT NULL,
    error text,
    author text,
    writes text[],
    needs text[],
    outcome jsonb,
    CONSTRAINT known_status CHECK ((status = ANY (ARRAY['running'::text, 'done'::text, 'failed'::text, 'interrupted'::text])))
);

ALTER TABLE store.run_rows ALTER COLUMN run_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME store.run_rows_run_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW store.runs AS
 SELECT c.name AS collection,
    r.run_id,
    r.kind,
    r.started_at,
    r.finished_at,
        CASE
            WHEN ((r.status = 'running'::text) AND (NOT (EXISTS ( SELECT
               FROM store.live_leases l
              WHERE ((l.collection_id = r.collection_id) AND (l.subject = ('run '::text || r.run_id))))))) THEN 'interrupted'::text
            ELSE r.status
        END AS status,
    r.parameters,
    r.error,
    r.author
   FROM (store.collections c
     JOIN store.run_rows r USING (collection_id));

CREATE TABLE store.search_layouts (
    collection_id integer CONSTRAINT search_planes_collection_id_not_null NOT NULL,
    mean public.vector CONSTRAINT search_planes_centre_not_null NOT NULL,
    axes public.vector[] CONSTRAINT search_planes_normals_not_null NOT NULL,
    directions public.vector[] NOT NULL
);
ALTER TABLE ONLY store.search_layouts ALTER COLUMN axes SET STORAGE EXTERNAL;
ALTER TABLE ONLY store.search_layouts ALTER COLUMN directions SET STORAGE EXTERNAL;

CREATE UNLOGGED TABLE store.sketches (
    collection_id integer NOT NULL,
    first_id bigint NOT NULL,
    last_id bigint NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE ONLY store.sketches ALTER COLUMN data SET STORAGE EXTERNAL;

CREATE TABLE store.sources (
    collection_id integer NOT NULL,
    name text NOT NULL,
    location text,
    options jsonb,
    header text[]
);

ALTER TABLE store.tag_rows ALTER COLUMN tag_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME store.tag_rows_tag_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW store.tag_trends AS
 SELECT collection,
    tag,
    ((created_at AT TIME ZONE 'UTC'::text))::date AS day,
    count(*) AS documents
   FROM store.document_tags
  WHERE (created_at IS NOT NULL)
  GROUP BY collection, tag, (((created_at AT TIME ZONE 'UTC'::text))::date);

CREATE VIEW store.tags AS
 SELECT c.name AS collection,
    t.name AS tag,
    n.size,
    n.answers,
        CASE
            WHEN (n.answers >= 20) THEN (floor((t.low * (n.size)::double precision)))::bigint
            ELSE NULL::bigint
        END AS low,
        CASE
            WHEN (n.answers >= 20) THEN (ceil((t.high * (GREATEST(n.size, (1)::bigint))::double precision)))::bigint
            ELSE NULL::bigint
        END AS high,
    t.descriptions
   FROM (store.collections c
     JOIN store.tag_rows t USING (collection_id)),
    LATERAL ( SELECT count(*) FILTER (WHERE (m.answer IS NOT FALSE)) AS size,
            count(m.answer) AS answers
           FROM store.tag_members m
          WHERE ((m.collection_id = t.collection_id) AND (m.tag_id = t.tag_id))) n;

CREATE VIEW store.topic_events AS
 SELECT c.name AS collection,
    e.run_id,
    e.at,
    e.topic_id,
    e.event,
    e.other_topic_id
   FROM (store.collections c
     JOIN store.event_rows e USING (collection_id));

CREATE VIEW store.topic_examples AS
 SELECT c.name AS collection,
    e.topic_id,
    e.rank,
    d.id AS document_id,
    d.text
   FROM (((store.collections c
     JOIN store.example_rows e USING (collection_id))
     JOIN store.topic_rows t USING (collection_id, topic_id))
     JOIN store.document_rows d USING (collection_id, seq))
  WHERE (NOT t.is_hidden);

CREATE VIEW store.topic_trends AS
 SELECT collection,
    topic_id,
    topic,
    ((created_at AT TIME ZONE 'UTC'::text))::date AS day,
    count(*) AS documents
   FROM store.document_topics
  WHERE ((topic_id IS NOT NULL) AND (created_at IS NOT NULL))
  GROUP BY collection, topic_id, topic, (((created_at AT TIME ZONE 'UTC'::text))::date);

CREATE VIEW store.topics AS
 SELECT c.name AS collection,
    t.topic_id,
    t.label,
    t.keywords,
    s.size,
    t.theme_id,
    h.label AS theme,
    t.description,
    t.is_general,
    (t.tone = 'praise'::text) AS is_praise
   FROM (((store.collections c
     JOIN store.topic_rows t USING (collection_id))
     LEFT JOIN store.theme_rows h USING (collection_id, theme_id))
     JOIN ( SELECT a.collection_id,
            a.topic_id,
            count(*) AS size
           FROM (store.assignment_rows a
             JOIN store.document_rows d USING (collection_id, vector_id))
          GROUP BY a.collection_id, a.topic_id) s USING (collection_id, topic_id))
  WHERE (t.is_live AND (NOT t.is_hidden));

CREATE VIEW store.word_for_word_copies AS
 SELECT collection_id,
    seq
   FROM ( SELECT duplicate_rows.collection_id,
            duplicate_rows.seq,
            row_number() OVER (PARTITION BY duplicate_rows.collection_id, duplicate_rows.keeper_seq, duplicate_rows.words_hash ORDER BY duplicate_rows."position") AS place
           FROM store.duplicate_rows) ranked
  WHERE (place > 1);

CREATE VIEW store.unique_documents AS
 SELECT c.name AS collection,
    d.id,
    d.text,
    d.source,
    d.metadata,
    d.created_at,
    d.label,
    v.embedding
   FROM ((store.collections c
     JOIN store.document_rows d USING (collection_id))
     LEFT JOIN store.vectors v USING (collection_id, vector_id))
  WHERE (NOT (EXISTS ( SELECT
           FROM store.word_for_word_copies x
          WHERE ((x.collection_id = d.collection_id) AND (x.seq = d.seq)))));

ALTER TABLE store.vectors ALTER COLUMN vector_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME store.vectors_vector_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

ALTER TABLE ONLY store.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);

ALTER TABLE ONLY store.alert_rows
    ADD CONSTRAINT alert_rows_pkey PRIMARY KEY (collection_id, day, topic_id, tag_id);

ALTER TABLE ONLY store.analyses
    ADD CONSTRAINT analyses_pkey PRIMARY KEY (collection_id, kind);

ALTER TABLE ONLY store.assignment_rows
    ADD CONSTRAINT assignment_rows_pkey PRIMARY KEY (collection_id, vector_id);

ALTER TABLE ONLY store.blocked_ids
    ADD CONSTRAINT blocked_ids_pkey PRIMARY KEY (collection_id, id_hash);

ALTER TABLE ONLY store.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (collection_id, version, aspect);

ALTER TABLE ONLY store.collections
    ADD CONSTRAINT collections_name_key UNIQUE (name);

ALTER TABLE ONLY store.collections
    ADD CONSTRAINT collections_pkey PRIMARY KEY (collection_id);

ALTER TABLE ONLY store.corrections
    ADD CONSTRAINT corrections_pkey PRIMARY KEY (collection_id, run_id);

ALTER TABLE ONLY store.decision_rows
    ADD CONSTRAINT decision_rows_pkey PRIMARY KEY (collection_id, seq, other_seq);

ALTER TABLE ONLY store.displaced_rows
    ADD CONSTRAINT displaced_rows_pkey PRIMARY KEY (collection_id, seq);

ALTER TABLE ONLY store.document_rows
    ADD CONSTRAINT document_rows_collection_id_id_key UNIQUE (collection_id, id);

ALTER TABLE ONLY store.document_rows
    ADD CONSTRAINT document_rows_pkey PRIMARY KEY (collection_id, seq);

ALTER TABLE ONLY store.duplicate_rows
    ADD CONSTRAINT duplicate_rows_pkey PRIMARY KEY (collection_id, seq);

ALTER TABLE ONLY store.example_rows
    ADD CONSTRAINT example_rows_pkey PRIMARY KEY (collection_id, topic_id, rank);

ALTER TABLE ONLY store.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (collection_id, subject);

ALTER TABLE ONLY store.likely_rows
    ADD CONSTRAINT likely_rows_pkey PRIMARY KEY (collection_id, seq, original_seq);

ALTER TABLE ONLY store.links
    ADD CONSTRAINT links_collection_id_source_key UNIQUE (collection_id, source);

ALTER TABLE ONLY store.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (collection_id, link_id);

ALTER TABLE ONLY store.map_points
    ADD CONSTRAINT map_points_pkey PRIMARY KEY (collection_id, seq);

ALTER TABLE ONLY store.outlier_rows
    ADD CONSTRAINT outlier_rows_pkey PRIMARY KEY (collection_id, vector_id);

ALTER TABLE ONLY store.passages
    ADD CONSTRAINT passages_pkey PRIMARY KEY (collection_id, vector_id, number);

ALTER TABLE ONLY store.prediction_rows
    ADD CONSTRAINT prediction_rows_pkey PRIMARY KEY (collection_id, seq);

ALTER TABLE ONLY store.retained_decisions
    ADD CONSTRAINT retained_decisions_pkey PRIMARY KEY (collection_id, seq, other_seq);

ALTER TABLE ONLY store.retained_documents
    ADD CONSTRAINT retained_documents_pkey PRIMARY KEY (collection_id, key);

ALTER TABLE ONLY store.retained_vectors
    ADD CONSTRAINT retained_vectors_pkey PRIMARY KEY (collection_id, input_hash);

ALTER TABLE ONLY store.run_rows
    ADD CONSTRAINT run_rows_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY store.search_layouts
    ADD CONSTRAINT search_planes_pkey PRIMARY KEY (collection_id);

ALTER TABLE ONLY store.sketches
    ADD CONSTRAINT sketches_pkey PRIMARY KEY (collection_id, first_id);

ALTER TABLE ONLY store.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (collection_id, name);

ALTER TABLE ONLY store.tag_members
    ADD CONSTRAINT tag_members_pkey PRIMARY KEY (collection_id, tag_id, seq);

ALTER TABLE ONLY store.tag_rows
    ADD CONSTRAINT tag_rows_collection_id_name_key UNIQUE (collection_id, name);

ALTER TABLE ONLY store.tag_rows
    ADD CONSTRAINT tag_rows_pkey PRIMARY KEY (collection_id, tag_id);

ALTER TABLE ONLY store.theme_rows
    ADD CONSTRAINT theme_rows_pkey PRIMARY KEY (collection_id, theme_id);

ALTER TABLE ONLY store.topic_rows
    ADD CONSTRAINT topic_rows_pkey PRIMARY KEY (collection_id, topic_id);

ALTER TABLE ONLY store.vectors
    ADD CONSTRAINT vectors_collection_id_input_hash_key UNIQUE (collection_id, input_hash);

ALTER TABLE ONLY store.vectors
    ADD CONSTRAINT vectors_pkey PRIMARY KEY (collection_id, vector_id);

CREATE INDEX assignment_rows_unsettled ON store.assignment_rows USING btree (collection_id, topic_id) WHERE (NOT is_settled);

CREATE INDEX document_rows_by_term ON store.document_rows USING gin (terms) WITH (gin_pending_list_limit='512');

CREATE INDEX document_rows_by_vector ON store.document_rows USING btree (collection_id, vector_id);

CREATE INDEX document_rows_with_label ON store.document_rows USING btree (collection_id) WHERE (label IS NOT NULL);

CREATE INDEX duplicate_rows_by_keeper ON store.duplicate_rows USING btree (collection_id, keeper_seq, words_hash, "position");

CREATE INDEX event_rows_by_topic ON store.event_rows USING btree (collection_id, topic_id);

CREATE INDEX likely_rows_by_score ON store.likely_rows USING btree (collection_id, score);

CREATE INDEX queue_by_action ON store.queue USING btree (collection_id, link_id, action, "position");

CREATE INDEX queue_by_id ON store.queue USING btree (collection_id, id) WHERE (link_id = 0);

CREATE INDEX queue_from_sql ON store.queue USING btree (collection_id, "position") WHERE (link_id = 0);

CREATE INDEX reject_rows_by_source ON store.reject_rows USING btree (collection_id, source);

CREATE INDEX run_rows_corrections ON store.run_rows USING btree (collection_id, run_id) WHERE (writes IS NOT NULL);

CREATE INDEX run_rows_unfinished ON store.run_rows USING btree (collection_id) WHERE (outcome ? 'left'::text);

CREATE INDEX stalled_changes_by_id ON store.stalled_changes USING hash (id);

ALTER TABLE ONLY store.analyses
    ADD CONSTRAINT analyses_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.changes
    ADD CONSTRAINT changes_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.corrections
    ADD CONSTRAINT corrections_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.decision_rows
    ADD CONSTRAINT decision_rows_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.event_rows
    ADD CONSTRAINT event_rows_collection_id_topic_id_fkey FOREIGN KEY (collection_id, topic_id) REFERENCES store.topic_rows(collection_id, topic_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.example_rows
    ADD CONSTRAINT example_rows_collection_id_topic_id_fkey FOREIGN KEY (collection_id, topic_id) REFERENCES store.topic_rows(collection_id, topic_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.links
    ADD CONSTRAINT links_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.sources
    ADD CONSTRAINT sources_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.stalled_changes
    ADD CONSTRAINT stalled_changes_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.tag_rows
    ADD CONSTRAINT tag_rows_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.theme_rows
    ADD CONSTRAINT theme_rows_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.topic_rows
    ADD CONSTRAINT topic_rows_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES store.collections(collection_id) DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY store.topic_rows
    ADD CONSTRAINT topic_rows_collection_id_theme_id_fkey FOREIGN KEY (collection_id, theme_id) REFERENCES store.theme_rows(collection_id, theme_id) DEFERRABLE INITIALLY DEFERRED;

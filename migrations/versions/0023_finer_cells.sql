create or replace function store.nearest_vectors(collection integer, query vector, k integer, is_filtered boolean,
                                      threshold double precision)
returns bigint[]
language plpgsql stable set search_path from current as $$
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
end $$;

-- The hyperplanes of a collection's search index, which all pass through the centre.
create table store.search_planes (
    collection_id integer primary key,
    centre vector not null,
    normals vector[] not null
);
alter table store.search_planes alter normals set storage external;

-- The next ingest or run builds the new index. Until then, searches scan.
do $$
declare
    old regclass;
begin
    for old in select oid from pg_class
               where relnamespace = 'store'::regnamespace and relkind = 'r' and relname ~ '^search_index_\d+_\d+$'
    loop
        execute format('drop table %s', old);
    end loop;
end $$;
update store.collections set indexed_up_to = null;
delete from store.analyses where kind = 'index';

create or replace function store.nearest_vectors(collection integer, query vector, wanted integer)
returns bigint[]
language plpgsql stable set search_path from current as $$
declare
    c record;
    index_table regclass;
    code varbit;
    length double precision;
    proposed bigint[] := '{}';
    covered bigint := 0;
    nearest bigint[];
begin
    select indexed_up_to, ('x' || left(fingerprint, 15))::bit(60)::bigint as space
    into c from collections where collection_id = collection;
    index_table := to_regclass(format('store.search_index_%s_%s', collection, c.indexed_up_to));
    if wanted <= 200 and has_table_privilege(index_table, 'select')
       and has_table_privilege('store.search_planes', 'select') then
        select (select string_agg(((away <#> normal) < 0)::integer::text, '' order by place)
                from unnest(normals) with ordinality plane (normal, place))::varbit,
               vector_norm(away)
        into code, length
        from (select l2_normalize(query) - centre as away, normals from search_planes
              where collection_id = collection offset 0) planes;
        begin
            -- The share of bits that differ estimates the angle at the centre, and the law of cosines the distance.
            execute format(
                'select array(select vector_id from %s
                              order by length * (length - %s::float8 * cos((code <~> %L::varbit) * %s::float8))
                              limit %s)',
                index_table, 2 * length, code, pi() / bit_length(code), 1000 + 20 * wanted
            ) into proposed;
            covered := c.indexed_up_to;
        exception when undefined_table then
            null;  -- a newer index has just replaced it
        end;
    end if;
    execute format(
        'select array(select vector_id from (
                          select v.* from unnest($1) proposal (id), lateral (
                              select vector_id, embedding from vectors
                              where collection_id = %1$s and vector_id = proposal.id limit 1) v
                          union all
                          select vector_id, embedding from vectors
                          where collection_id = %1$s and space = %2$s and vector_id > %3$s
                      ) candidates order by embedding <=> $2 limit %4$s)',
        collection, c.space, covered, wanted
    ) into nearest using proposed, query;
    return nearest;
end $$;
comment on function store.nearest_vectors
    is 'Internal: the nearest of the vectors that the search index proposes, and of those that it does not cover.';

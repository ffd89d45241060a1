-- An application's writes wait behind whoever waits for the queue's lock. So all locks are taken
-- together, in short attempts, and what follows is quick.
do $$
begin
    perform set_config('lock_timeout', '20ms', true);
    for attempt in 1..240 loop
        begin
            lock store.backlog, store.topics, store.rejects, store.event_rows;
            exit;
        exception when lock_not_available then
            if attempt = 240 then
                raise lock_not_available using message =
                    'another transaction has kept the store or a followed table in use for a minute';
            end if;
            perform pg_sleep(0.25);
        end;
    end loop;
    perform set_config('lock_timeout', '0', true);
end $$;

-- A restore gives it a new value, so that a running process forgets what it holds in memory.
alter table store.collections add instance uuid not null default gen_random_uuid();
-- A hash of the followed table's row as it was last read.
alter table store.document_rows add row_digest bigint;

alter table store.links
    -- The name that was followed. NULL after a restore, until the table is followed again.
    add schema_name text,
    add table_name text,
    add compared_at timestamptz,
    -- What the last comparison could not repair, and whether changes have to wait because of it.
    add problem text,
    add is_paused boolean not null default false;
update store.links l set schema_name = nspname, table_name = relname
from pg_trigger join pg_class c on c.oid = tgrelid join pg_namespace n on n.oid = relnamespace
where tgfoid = to_regproc('store.queue_changes_' || l.link_id) and tgparentid = 0;

-- The position is now the time in microseconds, because a sequence would change the application's
-- lastval(). Two entries may share one. Installed triggers go on working as they are.
-- put, delete: the row has changed. load: the same, and it is known to exist. remove: from
-- store.remove. compare: the whole table has to be compared.
alter table store.queue drop constraint queue_pkey, drop transaction_id, alter position drop identity;
alter table store.queue alter position set default (date_part('epoch', clock_timestamp()) * 1e6)::bigint;
create index queue_by_action on store.queue (collection_id, link_id, action, position);
create index queue_from_sql on store.queue (collection_id, position) where link_id = 0;
update store.queue set action = 'delete' where action = 'remove' and link_id <> 0;

-- Deletions are no longer held.
with held as (delete from store.stalled_changes where reason is null returning *)
insert into store.queue (collection_id, link_id, position, action, id)
select collection_id, link_id, position, 'delete', id from held;
alter table store.stalled_changes drop constraint stalled_changes_pkey;

-- A table without a primary key refuses updates and deletes once it is published.
-- And whoever creates a partition needs the right to run the function of its parent's triggers.
do $$
declare
    statement text;
begin
    for statement in
        select format('alter table %s replica identity full', oid::regclass) from pg_class
        where relnamespace = 'store'::regnamespace and relkind = 'r'
          and relname ~ '^(queue|stalled_changes|reject_rows|event_rows|search_index_\d+_\d+)$'
        union all
        select format('grant execute on function %s to public', oid::regprocedure) from pg_proc
        where pronamespace = 'store'::regnamespace and proname ~ '^queue_changes_\d+$'
          and pg_has_role(proowner, 'usage')
    loop
        execute statement;
    end loop;
end $$;

-- What is kept for a while of a followed table's deleted rows, in case they come back. None of it is text.
create table store.retained_documents (
    collection_id integer not null,
    -- A hash of the id and the text.
    key bytea not null,
    seq bigint not null,
    label text,
    -- Its rows of tag_members that have an answer.
    answers jsonb,
    deleted_at timestamptz not null default now(),
    primary key (collection_id, key)
);
create table store.retained_vectors (
    collection_id integer not null,
    input_hash bytea not null,
    -- NULL if the table supplies it.
    embedding vector,
    passages vector[],
    topic_id integer,
    score real,
    is_settled boolean,
    deleted_at timestamptz not null default now(),
    primary key (collection_id, input_hash)
);
create table store.retained_decisions (
    like store.decision_rows,
    deleted_at timestamptz not null default now(),
    primary key (collection_id, seq, other_seq)
);

create function store.followed_table(link_id integer, schema_name text, table_name text) returns oid
language plpgsql stable set search_path = pg_catalog, pg_temp as $$
begin
    return coalesce(
        (select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace
         where nspname = schema_name::name and relname = table_name::name and relkind in ('r', 'p')),
        (select min(tgrelid) from pg_trigger join pg_proc p on p.oid = tgfoid
         where proname = ('queue_changes_' || link_id)::name and pronamespace = 'store'::regnamespace
           and tgparentid = 0));
end $$;
comment on function store.followed_table
    is 'Internal: the table that has the followed name, or else the one that has the triggers.';

-- Any change to a row of the catalogue gives it another xmin, even one that is undone at once.
create function store.table_shape(relation oid) returns text
language plpgsql stable set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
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
comment on function store.table_shape
    is 'Internal: changes with any DDL that could alter rows without firing a trigger.';

create function store.link_states()
returns table (name text, instance text, version bigint, has_namer boolean, link_id integer,
               has_changes boolean, shape text, needs_comparison boolean)
language plpgsql stable set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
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
comment on function store.link_states is 'Internal: all that a worker has to know, in one statement.';

create or replace view store.backlog as
select c.name as collection, greatest(q.pending, l.changed) as pending, s.failed, q.oldest_at, q.held,
       l.problem, l.compared_at
from store.collections c,
lateral (select count(*) as pending, min(queued_at) as oldest_at,
                count(*) filter (where action <> 'compare' and link_id in (
                    select link_id from store.links where is_paused)) as held
         from store.queue where collection_id = c.collection_id) q,
lateral (select count(*) as failed from store.stalled_changes where collection_id = c.collection_id) s,
lateral (select count(*) filter (where shape is distinct from store.table_shape(
                    store.followed_table(link_id, schema_name, table_name))) as changed,
                string_agg(source || ': ' || problem, ' ' order by link_id) as problem,
                case when every(compared_at is not null) then min(compared_at) end as compared_at
         from store.links where collection_id = c.collection_id) l;
comment on column store.backlog.pending
    is 'Changes that wait for a worker. At least 1 while a followed table may differ from the store.';
comment on column store.backlog.held is 'Those of the pending changes that wait until the problem is put right.';
comment on column store.backlog.problem is 'What the worker cannot repair about a followed table; NULL if nothing.';
comment on column store.backlog.compared_at
    is 'When every followed table was last compared with the store; NULL if one never was.';

create or replace view store.topics as
select c.name as collection, t.topic_id, t.label, t.keywords, s.size,
       t.theme_id, h.label as theme, t.description
from store.collections c
join store.topic_rows t using (collection_id)
left join store.theme_rows h using (collection_id, theme_id)
join (
    select collection_id, a.topic_id, count(*) as size
    from store.assignment_rows a
    join store.document_rows d using (collection_id, vector_id)
    group by 1, 2
) s using (collection_id, topic_id)
where t.is_live and not t.is_hidden;
comment on view store.topics is 'The topics that have documents and are not hidden.';

-- What each write changed, kept until every analysis that depends on it has seen it.
create table store.changes (
    collection_id integer not null references store.collections deferrable initially deferred,
    version bigint not null,
    aspect text not null,
    ids bigint[] not null,
    primary key (collection_id, version, aspect)
);

-- Format 1 could leave these results wrong or incomplete while it called them current.
update store.analyses a set version = -1
from store.collections c
where c.collection_id = a.collection_id and case a.kind
    when 'duplicates' then a.settings ->> 'within' like '%.%' or a.version < c.version
    when 'predictions' then a.version < c.vectors_version + c.labels_version or exists (
        select from store.document_rows d
        left join store.prediction_rows p using (collection_id, seq)
        where d.collection_id = c.collection_id and d.label is null and d.vector_id is not null
          and p.seq is null)
    when 'outliers' then (a.facts ->> 'topics_run')::integer is distinct from (
        select max(run_id) from store.run_rows r
        where r.collection_id = c.collection_id and status = 'done'
          and kind in ('cluster', 'merge-topics'))
    when 'topics' then exists (
        select from store.topic_rows t
        where t.collection_id = c.collection_id and is_live and not exists (
            select from store.example_rows e
            where (e.collection_id, e.topic_id) = (t.collection_id, t.topic_id)))
    else false end;
update store.analyses a set version = c.version
from store.collections c
where c.collection_id = a.collection_id and a.kind = 'predictions' and a.version >= 0;

-- Format 1 knew when something changed, but not which documents. The id 0 stands for them.
insert into store.changes
select collection_id, vectors_version, 'added', '{0}'::bigint[] from store.collections
union all
select collection_id, rewritten_version, 'text', '{0}' from store.collections;

-- These rows only cached a classifier, and could hold the label of deleted documents.
delete from store.analyses where kind like 'classifier %';

-- A remembered --within now says whether it means the metadata or the document's own column.
update store.analyses a
set settings = jsonb_set(settings, '{within}', to_jsonb('metadata.' || (settings ->> 'within')))
where kind = 'duplicates'
  and settings ->> 'within' ~ '^(id|source|label|created_at)$|^(document|metadata)\.'
  and exists (select from store.document_rows d
              where d.collection_id = a.collection_id and d.metadata ? (a.settings ->> 'within'))
  and not exists (select from store.document_rows d
                  where d.collection_id = a.collection_id and d.label is not null
                    and a.settings ->> 'within' = 'label');

-- An embedding server's answer may have repeated the documents that it was sent.
update store.run_rows
set error = substring(error from '^The embedding server at \S+ answered \d+') || '.'
where error ~ '^The embedding server at \S+ answered \d+: ';

set constraints all immediate;

alter table store.collections
    drop vectors_version, drop rewritten_version, drop labels_version;

create table store.leases (
    collection_id integer not null,
    subject text not null,
    holder uuid not null,
    -- The server process that last renewed it.
    backend integer not null,
    expires_at timestamptz not null,
    primary key (collection_id, subject)
);

create view store.live_leases as
select collection_id, subject, holder
from store.leases
where expires_at > clock_timestamp() and backend in (select pid from pg_catalog.pg_stat_activity);
comment on view store.live_leases is 'Internal: the leases whose holders are still at work.';

create or replace view store.runs as
select c.name as collection, r.run_id, r.kind, r.started_at, r.finished_at,
       case when r.status = 'running' and not exists (
           select from store.live_leases l
           where (l.collection_id, l.subject) = (r.collection_id, 'run ' || r.run_id)
       ) then 'interrupted' else r.status end as status,
       r.parameters, r.error
from store.collections c
join store.run_rows r using (collection_id);

alter table store.analyses add foreign key (collection_id)
    references store.collections deferrable initially deferred;
alter table store.theme_rows add foreign key (collection_id)
    references store.collections deferrable initially deferred;
alter table store.topic_rows add foreign key (collection_id)
    references store.collections deferrable initially deferred;
alter table store.topic_rows add foreign key (collection_id, theme_id)
    references store.theme_rows deferrable initially deferred;
alter table store.example_rows add foreign key (collection_id, topic_id)
    references store.topic_rows deferrable initially deferred;
alter table store.event_rows add foreign key (collection_id, topic_id)
    references store.topic_rows deferrable initially deferred;

alter table store.run_rows add constraint known_status
    check (status in ('running', 'done', 'failed', 'interrupted'));
alter table store.example_rows add constraint positive_rank check (rank > 0);
alter table store.event_rows add constraint known_event
    check (event in ('born', 'split', 'merged', 'retired', 'renamed'));

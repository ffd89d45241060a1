alter table store.collections add namer text;

alter table store.topic_rows rename is_merged to is_shaped;
alter table store.topic_rows
    add description text not null default '',
    add quoted bigint[] not null default '{}',
    add named_size bigint,
    add namer text,
    add is_written boolean not null default false;

-- The next run turns the stored lists of keywords into phrases, even if no document has changed.
update store.analyses set version = -1 where kind = 'topics';

create or replace view store.topics as
select c.name as collection, t.topic_id, t.label, t.keywords, coalesce(s.size, 0) as size,
       t.theme_id, h.label as theme, t.description
from store.collections c
join store.topic_rows t using (collection_id)
left join store.theme_rows h using (collection_id, theme_id)
left join (
    select collection_id, a.topic_id, count(*) as size
    from store.assignment_rows a
    join store.document_rows d using (collection_id, vector_id)
    group by 1, 2
) s using (collection_id, topic_id)
where t.is_live and not t.is_hidden;
comment on column store.topics.label is 'A short phrase, or the name that someone gave it.';
comment on column store.topics.description
    is 'One typical sentence; empty from the deletion of its document until the next run.';

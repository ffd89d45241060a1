alter table store.topic_rows
    add tone text not null default 'neutral',
    add is_general boolean not null default false,
    add is_joined boolean not null default false;
alter table store.theme_rows
    add is_named boolean not null default false,
    add namer text;

-- The next run finds the general topics, even if no document has changed. It moves no document.
update store.analyses set version = -1 where kind = 'topics';

create or replace view store.topics as
select c.name as collection, t.topic_id, t.label, t.keywords, s.size,
       t.theme_id, h.label as theme, t.description, t.is_general, t.tone = 'praise' as is_praise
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
comment on column store.topics.label is 'A short heading, or the name that someone gave it.';
comment on column store.topics.is_general is 'Whether it is praise, thanks or anger with no subject.';
comment on column store.topics.is_praise is 'Whether most of its documents are praise.';

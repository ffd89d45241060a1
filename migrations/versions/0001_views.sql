-- Later revisions change these with CREATE OR REPLACE and add columns at the end only, so that
-- views which users built on them survive an upgrade.

create view store.word_for_word_copies as
select collection_id, seq
from (
    select collection_id, seq, row_number() over (
        partition by collection_id, keeper_seq, words_hash order by position
    ) as place
    from store.duplicate_rows
) ranked
where place > 1;
comment on view store.word_for_word_copies is 'Internal: what store.unique_documents leaves out.';

create view store.documents as
select c.name as collection, d.id, d.text, d.source, d.metadata, d.created_at, d.label, v.embedding
from store.collections c
join store.document_rows d using (collection_id)
left join store.vectors v using (collection_id, vector_id);
comment on view store.documents is 'Every document, as it was given.';
comment on column store.documents.collection is 'The name of the collection.';
comment on column store.documents.id is 'The id given at ingest, or one made from the content.';
comment on column store.documents.text is 'The text, as it was given.';
comment on column store.documents.source is 'The file or query that it came from.';
comment on column store.documents.metadata is 'The other columns of its row.';
comment on column store.documents.created_at is 'Its date; NULL if undated.';
comment on column store.documents.label is 'The label given by ingest --label or store label.';
comment on column store.documents.embedding is 'Its vector; NULL for blank text.';

create view store.rejects as
select c.name as collection, r.source, r.line, r.reason, r.raw
from store.collections c
join store.reject_rows r using (collection_id);
comment on view store.rejects is 'Rows that the last ingest of each source could not read.';
comment on column store.rejects.collection is 'The name of the collection.';
comment on column store.rejects.source is 'The source of the row.';
comment on column store.rejects.line
    is 'Its first line, or its position where a source has no lines.';
comment on column store.rejects.reason is 'Why it was set aside.';
comment on column store.rejects.raw is 'The start of the row as it was read.';

create view store.duplicates as
select c.name as collection, d.id as document_id, k.id as keeper_id, d.text, g.similarity,
       g.difference, (a.settings ->> 'threshold')::double precision as threshold
from store.collections c
join store.analyses a on a.collection_id = c.collection_id and a.kind = 'duplicates'
join store.duplicate_rows g on g.collection_id = c.collection_id
join store.document_rows d on (d.collection_id, d.seq) = (g.collection_id, g.seq)
join store.document_rows k on (k.collection_id, k.seq) = (g.collection_id, g.keeper_seq);
comment on view store.duplicates is 'One row per member of a duplicate group, the keeper included.';
comment on column store.duplicates.collection is 'The name of the collection.';
comment on column store.duplicates.document_id is 'The id of the document.';
comment on column store.duplicates.keeper_id is 'The oldest document of the group.';
comment on column store.duplicates.text is 'The text, as it was given.';
comment on column store.duplicates.similarity is 'Cosine similarity to the keeper.';
comment on column store.duplicates.difference
    is 'From the keeper: none, numbers, negation or wording.';
comment on column store.duplicates.threshold is 'The threshold of the run.';

create view store.unique_documents as
select c.name as collection, d.id, d.text, d.source, d.metadata, d.created_at, d.label, v.embedding
from store.collections c
join store.document_rows d using (collection_id)
left join store.vectors v using (collection_id, vector_id)
where not exists (
    select from store.word_for_word_copies x
    where (x.collection_id, x.seq) = (d.collection_id, d.seq)
);
comment on view store.unique_documents
    is 'Documents, less duplicates that repeat an older one word for word.';
comment on column store.unique_documents.collection is 'The name of the collection.';
comment on column store.unique_documents.id
    is 'The id given at ingest, or one made from the content.';
comment on column store.unique_documents.text is 'The text, as it was given.';
comment on column store.unique_documents.source is 'The file or query that it came from.';
comment on column store.unique_documents.metadata is 'The other columns of its row.';
comment on column store.unique_documents.created_at is 'Its date; NULL if undated.';
comment on column store.unique_documents.label
    is 'The label given by ingest --label or store label.';
comment on column store.unique_documents.embedding is 'Its vector; NULL for blank text.';

create view store.topics as
select c.name as collection, t.topic_id, t.label, t.keywords, coalesce(s.size, 0) as size,
       t.theme_id, h.label as theme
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
comment on view store.topics is 'The live topics.';
comment on column store.topics.collection is 'The name of the collection.';
comment on column store.topics.topic_id is 'Stays the same from run to run, and is never reused.';
comment on column store.topics.label
    is 'A few distinctive words, or the name that someone gave it.';
comment on column store.topics.keywords is 'Its most distinctive words and phrases.';
comment on column store.topics.size is 'How many documents it has now.';
comment on column store.topics.theme_id is 'The group of topics that it belongs to.';
comment on column store.topics.theme is 'The label of the theme.';

create view store.document_topics as
select c.name as collection, d.id as document_id, d.text, d.created_at, d.metadata, t.topic_id,
       t.label as topic, t.theme_id, h.label as theme,
       case when t.topic_id is not null then a.score end as score, k.id as keeper_id
from store.collections c
join store.document_rows d on d.collection_id = c.collection_id
left join store.assignment_rows a on (a.collection_id, a.vector_id) = (d.collection_id, d.vector_id)
left join store.topic_rows t
    on (t.collection_id, t.topic_id) = (a.collection_id, a.topic_id) and not t.is_hidden
left join store.theme_rows h on (h.collection_id, h.theme_id) = (t.collection_id, t.theme_id)
left join store.duplicate_rows g on (g.collection_id, g.seq) = (d.collection_id, d.seq)
left join store.document_rows k on (k.collection_id, k.seq) = (g.collection_id, g.keeper_seq)
where d.vector_id is not null;
comment on view store.document_topics is 'One row per document with a vector, with its topic.';
comment on column store.document_topics.collection is 'The name of the collection.';
comment on column store.document_topics.document_id is 'The id of the document.';
comment on column store.document_topics.text is 'The text, as it was given.';
comment on column store.document_topics.created_at is 'Its date; NULL if undated.';
comment on column store.document_topics.metadata is 'The other columns of its row.';
comment on column store.document_topics.topic_id
    is 'NULL where no topic fits, or the topic is hidden.';
comment on column store.document_topics.topic is 'The label of the topic.';
comment on column store.document_topics.theme_id is 'The group of topics that it belongs to.';
comment on column store.document_topics.theme is 'The label of the theme.';
comment on column store.document_topics.score is 'How typical of its topic it is, at most 1.';
comment on column store.document_topics.keeper_id
    is 'The keeper of its duplicate group; NULL if it is in none.';

create view store.topic_examples as
select c.name as collection, e.topic_id, e.rank, d.id as document_id, d.text
from store.collections c
join store.example_rows e using (collection_id)
join store.topic_rows t using (collection_id, topic_id)
join store.document_rows d using (collection_id, seq)
where not t.is_hidden;
comment on view store.topic_examples is 'Central but varied documents of each topic.';
comment on column store.topic_examples.collection is 'The name of the collection.';
comment on column store.topic_examples.topic_id
    is 'Stays the same from run to run, and is never reused.';
comment on column store.topic_examples.rank is '1 is the most typical.';
comment on column store.topic_examples.document_id is 'The id of the document.';
comment on column store.topic_examples.text is 'The text, as it was given.';

create view store.topic_events as
select c.name as collection, e.run_id, e.at, e.topic_id, e.event, e.other_topic_id
from store.collections c
join store.event_rows e using (collection_id);
comment on view store.topic_events is 'The history of every topic.';
comment on column store.topic_events.collection is 'The name of the collection.';
comment on column store.topic_events.run_id is 'The run, as in store.runs.';
comment on column store.topic_events.at is 'When it happened.';
comment on column store.topic_events.topic_id
    is 'Stays the same from run to run, and is never reused.';
comment on column store.topic_events.event is 'born, split, merged, retired or renamed.';
comment on column store.topic_events.other_topic_id
    is 'The topic that it split from or merged into.';

create view store.topic_trends as
select collection, topic_id, topic, (created_at at time zone 'UTC')::date as day,
       count(*) as documents
from store.document_topics
where topic_id is not null and created_at is not null
group by 1, 2, 3, 4;
comment on view store.topic_trends is 'Dated documents per topic and day.';
comment on column store.topic_trends.collection is 'The name of the collection.';
comment on column store.topic_trends.topic_id
    is 'Stays the same from run to run, and is never reused.';
comment on column store.topic_trends.topic is 'The label of the topic.';
comment on column store.topic_trends.day is 'The day, in UTC.';
comment on column store.topic_trends.documents is 'How many documents.';

create view store.predictions as
select c.name as collection, d.id as document_id, p.label, p.confidence
from store.collections c
join store.prediction_rows p using (collection_id)
join store.document_rows d using (collection_id, seq)
where d.label is null;
comment on view store.predictions is 'Predicted labels of the documents that have none.';
comment on column store.predictions.collection is 'The name of the collection.';
comment on column store.predictions.document_id is 'The id of the document.';
comment on column store.predictions.label is 'The predicted label.';
comment on column store.predictions.confidence is 'The estimated chance that it is right.';

create view store.outliers as
select c.name as collection, d.id as document_id, o.score, t.topic_id as nearest_topic_id,
       t.label as nearest_topic, d.text
from store.collections c
join store.outlier_rows o using (collection_id)
join store.document_rows d using (collection_id, vector_id)
left join store.topic_rows t
    on (t.collection_id, t.topic_id) = (o.collection_id, o.nearest_topic_id)
    and t.is_live and not t.is_hidden;
comment on view store.outliers is 'How strange each document is.';
comment on column store.outliers.collection is 'The name of the collection.';
comment on column store.outliers.document_id is 'The id of the document.';
comment on column store.outliers.score is 'Higher is stranger.';
comment on column store.outliers.nearest_topic_id is 'The topic that it is closest to.';
comment on column store.outliers.nearest_topic is 'The label of that topic.';
comment on column store.outliers.text is 'The text, as it was given.';

create view store.runs as
select c.name as collection, r.run_id, r.kind, r.started_at, r.finished_at,
       -- A run holds this lock for as long as its process lives.
       case when r.status = 'running' and not exists (
           select from pg_catalog.pg_locks l
           where l.locktype = 'advisory' and l.classid = 1937010546 and l.objid = r.run_id::oid
             and l.database = (
                 select oid from pg_catalog.pg_database where datname = current_database()
             )
       ) then 'interrupted' else r.status end as status,
       r.parameters, r.error
from store.collections c
join store.run_rows r using (collection_id);
comment on view store.runs is 'Every operation that changed a collection.';
comment on column store.runs.collection is 'The name of the collection.';
comment on column store.runs.run_id is 'The run, as in store.runs.';
comment on column store.runs.kind is 'The command.';
comment on column store.runs.started_at is 'When it began.';
comment on column store.runs.finished_at is 'When it ended; NULL if it was killed or is running.';
comment on column store.runs.status is 'running, done, failed or interrupted.';
comment on column store.runs.parameters is 'Its options.';
comment on column store.runs.error is 'Why it failed.';

alter table store.run_rows
    add column author text,
    -- For a correction: what it changed, and what it relied on. See db/corrections.py.
    add column writes text[],
    add column needs text[],
    -- For a load: its counts, how far it got, and the ranges of `seq` that it added.
    add column outcome jsonb;
create index run_rows_corrections on store.run_rows (collection_id, run_id) where writes is not null;
create index run_rows_unfinished on store.run_rows (collection_id) where outcome ? 'left';

-- The score that each moved document had in its earlier topic.
alter table store.corrections add column scores real[];

create or replace view store.runs as
select c.name as collection, r.run_id, r.kind, r.started_at, r.finished_at,
       case when r.status = 'running' and not exists (
                select from store.live_leases l
                where l.collection_id = r.collection_id and l.subject = 'run ' || r.run_id)
            then 'interrupted' else r.status end as status,
       r.parameters, r.error, r.author
from store.collections c join store.run_rows r using (collection_id);
comment on column store.runs.author is 'Who asked for it in the workbench, or which assistant; otherwise NULL.';

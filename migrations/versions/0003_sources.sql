create table store.sources (
    collection_id integer not null references store.collections deferrable initially deferred,
    name text not null,
    -- The absolute path of its file or folder.
    location text,
    -- How it was last read. Format 1 did not record that, nor the header.
    options jsonb,
    header text[],
    primary key (collection_id, name)
);

insert into store.sources (collection_id, name)
select distinct collection_id, source from store.document_rows;

set constraints all immediate;

alter table store.document_rows
    -- For a document without an id of its own: a hash of its source and cells, or of its path.
    add row_hash bytea,
    -- For a document that is a whole file: where that file is.
    add path text;

-- By document rather than by vector, so that positions outlast a change of model.
create table store.map_points (
    collection_id integer not null,
    seq bigint not null,
    x real not null,
    y real not null,
    primary key (collection_id, seq)
);

create index likely_rows_by_score on store.likely_rows (collection_id, score);

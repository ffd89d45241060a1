-- The revision's Python file fills in the lists of characters that are named in angle brackets.

create function store.fold(text text) returns text
language plpgsql immutable set standard_conforming_strings = on as $$
begin
    text := regexp_replace(
        text,
        '[\u0001-\u0003\u00ad\u034f\u061c\u115f\u1160\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0]',
        '', 'g');
    text := translate(normalize(text, nfkc), '<digits>', '<ascii_digits>');
    text := replace(replace(translate(text, U&'\0901ऑऩऱऴ\093c', U&'\0902आनरळ'), 'ॅं', 'ं'), 'ॉं', 'ां');
    text := regexp_replace(text, '[ङञणन]्(?=[क-घच-झट-ढत-धस])|म्(?=[प-भ])', 'ं', 'g');
    text := regexp_replace(text, '(?<=[अ-हा-ौ])यी', 'ई', 'g');
    return regexp_replace(text, '(?<=[अ-हा-ौ])ये', 'ए', 'g');
end $$;
comment on function store.fold is 'Internal: one spelling for texts that people read as the same.';

alter function store.search_terms rename to split_terms;
create function store.search_terms(text text) returns text[]
language sql immutable as $$
    select store.split_terms(store.fold(text))
$$;
comment on function store.split_terms is 'Internal: the terms of a text that is folded already.';
comment on function store.search_terms is 'Internal: the terms of a text, as documents are indexed by.';

-- The groups stay. The next run works out again how each member differs from its keeper.
update store.analyses set version = -1 where kind = 'duplicates';

-- The changes of the SQLite migration of this name, which explains them.

CREATE TABLE knowledge_bases (
    number           BIGINT PRIMARY KEY,
    tenant           TEXT NOT NULL,
    name             TEXT COLLATE "C" NOT NULL,
    description      TEXT NOT NULL,
    trusted          BIGINT NOT NULL,
    created_at       BIGINT NOT NULL,
    revision         BIGINT NOT NULL DEFAULT 0,
    removals         BIGINT NOT NULL DEFAULT 0,
    chunks           BIGINT NOT NULL DEFAULT 0,
    last_chunk       BIGINT NOT NULL,
    embedder         TEXT NOT NULL DEFAULT '',
    embedded_through BIGINT NOT NULL DEFAULT 0,
    due_at           BIGINT,
    claims           BIGINT NOT NULL DEFAULT 0,
    UNIQUE (tenant, name)
);
CREATE INDEX knowledge_bases_by_due ON knowledge_bases (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE knowledge_documents (
    id          TEXT PRIMARY KEY,
    base        BIGINT NOT NULL,
    name        TEXT COLLATE "C" NOT NULL,
    digest      TEXT NOT NULL,
    bytes       BIGINT NOT NULL,
    readers     TEXT,
    metadata    TEXT NOT NULL,
    stage       TEXT NOT NULL,
    upload      TEXT,
    error       TEXT,
    problems    TEXT NOT NULL DEFAULT '[]',
    live_first  BIGINT NOT NULL DEFAULT 0,
    live_count  BIGINT NOT NULL DEFAULT 0,
    live_terms  BIGINT NOT NULL DEFAULT 0,
    next_first  BIGINT NOT NULL DEFAULT 0,
    next_count  BIGINT NOT NULL DEFAULT 0,
    next_terms  BIGINT NOT NULL DEFAULT 0,
    revision    BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    UNIQUE (base, name)
);
CREATE INDEX knowledge_documents_by_stage ON knowledge_documents (base, stage, revision);
CREATE INDEX knowledge_documents_by_revision ON knowledge_documents (base, revision);
CREATE INDEX knowledge_documents_by_chunk ON knowledge_documents (live_first);

CREATE TABLE knowledge_sources (
    document TEXT PRIMARY KEY,
    content  BYTEA NOT NULL
);

CREATE TABLE knowledge_chunks (
    id      BIGINT PRIMARY KEY,
    page    BIGINT,
    section TEXT NOT NULL,
    text    TEXT NOT NULL,
    terms   TEXT NOT NULL
);

CREATE TABLE knowledge_vectors (
    chunk  BIGINT PRIMARY KEY,
    vector BYTEA NOT NULL
);

CREATE TABLE knowledge_terms (
    base   BIGINT NOT NULL,
    term   TEXT COLLATE "C" NOT NULL,
    chunks BIGINT NOT NULL,
    PRIMARY KEY (base, term)
);

-- Each term carries its base's number, so that a search reads nothing of another base. The cost keeps the planner from
-- working it out for every row, in place of using the index.
CREATE FUNCTION chunk_lexemes(id BIGINT, terms TEXT) RETURNS tsvector LANGUAGE plpgsql IMMUTABLE COST 10000 AS $$
BEGIN
    RETURN array_to_tsvector(ARRAY(SELECT (id >> 32) || 'x' || term FROM unnest(string_to_array(terms, ' ')) AS term));
END $$;
CREATE INDEX knowledge_index ON knowledge_chunks USING gin (chunk_lexemes(id, terms)) WITH (gin_pending_list_limit = 256);

ALTER TABLE user_tokens ADD COLUMN user_groups TEXT NOT NULL DEFAULT '[]';

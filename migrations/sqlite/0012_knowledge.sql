CREATE TABLE knowledge_bases (
    number           INTEGER PRIMARY KEY, -- random, and the upper half of the id of each of its chunks
    tenant           TEXT NOT NULL,
    name             TEXT NOT NULL,
    description      TEXT NOT NULL,
    trusted          INTEGER NOT NULL,
    created_at       INTEGER NOT NULL,
    revision         INTEGER NOT NULL DEFAULT 0, -- rises with each change to a document
    removals         INTEGER NOT NULL DEFAULT 0, -- rises whenever chunks stop being searched
    chunks           INTEGER NOT NULL DEFAULT 0,
    last_chunk       INTEGER NOT NULL,
    embedder         TEXT NOT NULL DEFAULT '',
    embedded_through INTEGER NOT NULL DEFAULT 0, -- each chunk up to this has its vector from that embedder
    due_at           INTEGER,                    -- while it has work; a claim moves it to the end of a lease
    claims           INTEGER NOT NULL DEFAULT 0, -- fences off a node whose lease has ended
    UNIQUE (tenant, name)
) STRICT;
CREATE INDEX knowledge_bases_by_due ON knowledge_bases (due_at) WHERE due_at IS NOT NULL;

-- One version of a document has a run of chunk ids. The live run is searched, while the next is made beside it.
CREATE TABLE knowledge_documents (
    id          TEXT PRIMARY KEY,
    base        INTEGER NOT NULL,
    name        TEXT NOT NULL,
    digest      TEXT NOT NULL, -- SHA-256 of the latest content
    bytes       INTEGER NOT NULL,
    readers     TEXT,          -- a JSON list, or NULL for all
    metadata    TEXT NOT NULL,
    stage       TEXT NOT NULL, -- queued, split, ready or failed
    upload      TEXT,          -- the file that it came from, which goes with it
    error       TEXT,
    problems    TEXT NOT NULL DEFAULT '[]',
    live_first  INTEGER NOT NULL DEFAULT 0,
    live_count  INTEGER NOT NULL DEFAULT 0,
    live_terms  INTEGER NOT NULL DEFAULT 0,
    next_first  INTEGER NOT NULL DEFAULT 0,
    next_count  INTEGER NOT NULL DEFAULT 0,
    next_terms  INTEGER NOT NULL DEFAULT 0,
    revision    INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    UNIQUE (base, name)
) STRICT;
CREATE INDEX knowledge_documents_by_stage ON knowledge_documents (base, stage, revision);
CREATE INDEX knowledge_documents_by_revision ON knowledge_documents (base, revision);
CREATE INDEX knowledge_documents_by_chunk ON knowledge_documents (live_first);

-- A document's content, until it has been read.
CREATE TABLE knowledge_sources (
    document TEXT PRIMARY KEY,
    content  BLOB NOT NULL
) STRICT;

CREATE TABLE knowledge_chunks (
    id      INTEGER PRIMARY KEY,
    page    INTEGER,
    section TEXT NOT NULL,
    text    TEXT NOT NULL,
    terms   TEXT NOT NULL -- with spaces between, since no tokenizer of a database splits Chinese
) STRICT;

CREATE TABLE knowledge_vectors (
    chunk  INTEGER PRIMARY KEY,
    vector BLOB NOT NULL -- a scale as a little-endian float, and a signed byte for each dimension
) STRICT;

-- How many of a base's chunks have each term. A full-text index counts over all tenants, or not at all.
CREATE TABLE knowledge_terms (
    base   INTEGER NOT NULL,
    term   TEXT NOT NULL,
    chunks INTEGER NOT NULL,
    PRIMARY KEY (base, term)
) STRICT, WITHOUT ROWID;

CREATE VIRTUAL TABLE knowledge_index USING fts5 (
    terms, content = knowledge_chunks, content_rowid = id, tokenize = ascii, detail = none, columnsize = 0
);
INSERT INTO knowledge_index (knowledge_index, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER knowledge_chunk_added AFTER INSERT ON knowledge_chunks BEGIN
    INSERT INTO knowledge_index (rowid, terms) VALUES (new.id, new.terms);
END;
CREATE TRIGGER knowledge_chunk_removed AFTER DELETE ON knowledge_chunks BEGIN
    INSERT INTO knowledge_index (knowledge_index, rowid, terms) VALUES ('delete', old.id, old.terms);
END;

ALTER TABLE user_tokens ADD COLUMN user_groups TEXT NOT NULL DEFAULT '[]';

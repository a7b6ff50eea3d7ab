-- A small lending library. All its people and books are invented.
--
-- It is made to catch careless queries: one author has no book, one book has no author, one book
-- was never lent, one reader never borrowed, two readers share a name, and one borrowed a book twice.

CREATE TABLE author (
  author_id INTEGER PRIMARY KEY,
  name      VARCHAR NOT NULL,
  country   VARCHAR,            -- NULL: not known
  born      INTEGER
);

CREATE TABLE book (
  book_id   INTEGER PRIMARY KEY,
  title     VARCHAR NOT NULL,
  author_id INTEGER,            -- an author; NULL: anonymous
  genre     VARCHAR NOT NULL,
  published INTEGER NOT NULL,
  price     DECIMAL(6, 2)       -- NULL: out of print
);

CREATE TABLE reader (
  reader_id  INTEGER PRIMARY KEY,
  name       VARCHAR NOT NULL,
  town       VARCHAR,
  joined     DATE NOT NULL,
  invited_by INTEGER            -- another reader
);

CREATE TABLE loan (
  reader_id INTEGER NOT NULL,
  book_id   INTEGER NOT NULL,
  lent      DATE NOT NULL,
  returned  DATE,               -- NULL: still out
  stars     INTEGER,            -- 1 to 5; NULL: not rated
  PRIMARY KEY (reader_id, book_id, lent)
);

INSERT INTO author VALUES
  (1, 'Imke Varrel', 'Netherlands', 1948),
  (2, 'Tunde Akinwale', 'Nigeria', 1971),
  (3, 'Sofía Marchena', 'Chile', 1983),
  (4, 'Haru Minegishi', 'Japan', NULL),
  (5, 'Odo Quill', NULL, 1902),
  (6, 'Pilar Ossandón', 'Chile', 1995);

INSERT INTO book VALUES
  (1, 'The Salt Ledger', 1, 'mystery', 1989, 12.50),
  (2, 'Nine Locks', 1, 'mystery', 1994, 14.00),
  (3, 'A Field Guide to Fog', 1, 'science', 2005, 31.90),
  (4, 'Harmattan Radio', 2, 'novel', 2011, 18.00),
  (5, 'The Ferryman''s Audit', 2, 'mystery', 2019, 21.50),
  (6, 'Small Telescopes', 3, 'science', 2016, 27.00),
  (7, 'Copper Winter', 3, 'novel', 2022, 18.00),
  (8, 'Forty Kinds of Rain', 4, 'poetry', 2001, 9.75),
  (9, 'Letters to a Lighthouse', 5, 'poetry', 1931, NULL),
  (10, 'Songs of the Towpath', NULL, 'poetry', 1887, NULL);

INSERT INTO reader VALUES
  (1, 'Ada', 'Eastwick', DATE '2021-03-14', NULL),
  (2, 'Ben', 'Eastwick', DATE '2021-09-01', 1),
  (3, 'Chloe', 'Millford', DATE '2022-01-20', 1),
  (4, 'Dev', NULL, DATE '2022-06-05', 3),
  (5, 'Ben', 'Millford', DATE '2023-02-11', NULL),
  (6, 'Farah', 'Oakhaven', DATE '2023-11-30', 4),
  (7, 'Gus', 'Eastwick', DATE '2024-04-02', 2);

INSERT INTO loan VALUES
  (1, 1, DATE '2024-01-08', DATE '2024-01-20', 5),
  (1, 2, DATE '2024-01-20', DATE '2024-02-03', 4),
  (1, 5, DATE '2024-03-02', DATE '2024-03-09', 4),
  (1, 1, DATE '2024-06-15', NULL, NULL),
  (2, 1, DATE '2024-02-01', DATE '2024-03-18', 3),
  (2, 6, DATE '2024-04-11', DATE '2024-04-25', 5),
  (3, 4, DATE '2024-01-15', DATE '2024-01-29', 4),
  (3, 7, DATE '2024-02-19', DATE '2024-03-01', NULL),
  (3, 8, DATE '2024-05-06', DATE '2024-05-07', 5),
  (4, 3, DATE '2024-03-23', DATE '2024-05-30', 2),
  (4, 6, DATE '2024-05-30', NULL, NULL),
  (5, 2, DATE '2024-02-10', DATE '2024-02-24', 3),
  (5, 10, DATE '2024-04-04', DATE '2024-04-18', 1),
  (6, 4, DATE '2024-05-12', DATE '2024-05-26', 5),
  (6, 5, DATE '2024-06-01', NULL, NULL);

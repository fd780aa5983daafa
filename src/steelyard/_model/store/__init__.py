"""A live history: events in SQLite or PostgreSQL, from which a scorer gets each row's past."""

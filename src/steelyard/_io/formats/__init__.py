"""One reader for each format. Each gives a `RawTable`, whose types are still to be decided."""

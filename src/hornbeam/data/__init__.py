"""From what users hand in to numbers: the schema, tables, rank codes, targets and table files."""

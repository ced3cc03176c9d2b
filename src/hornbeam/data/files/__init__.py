"""Table files: CSV, TSV, Parquet and workbooks, as people really save them."""

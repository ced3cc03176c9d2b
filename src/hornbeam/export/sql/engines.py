"""Each dialect, by the name that users give."""

from hornbeam.export.sql import dialects, warehouses
from hornbeam.export.sql.dialects import Dialect

WAREHOUSES: dict[str, type[Dialect]] = {
    "athena": warehouses.Athena,
    "bigquery": warehouses.BigQuery,
    "databricks": warehouses.Databricks,
    "presto": warehouses.Presto,
    "snowflake": warehouses.Snowflake,
    "snowflake-quoted": warehouses.QuotedSnowflake,
    "spark": warehouses.Spark,
    "trino": warehouses.Trino,
}
_DIALECTS: dict[str, type[Dialect]] = {
    "duckdb": dialects.DuckDB,
    "sqlite": dialects.SQLite,
    "postgresql": dialects.PostgreSQL,
    "postgres": dialects.PostgreSQL,
    "mysql": dialects.MySQL,
    **WAREHOUSES,
}


def find_dialect(name: str) -> Dialect:
    if (dialect := _DIALECTS.get(str(name).lower())) is None:
        raise ValueError(f"There is no SQL dialect {name!r}. Choose from {', '.join(_DIALECTS)}.")
    return dialect()

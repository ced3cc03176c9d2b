"""Throwaway databases that load a table and run a query. A server that is not installed skips its tests."""

import contextlib
import datetime as dt
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import polars as pl
import pytest


class Database:
    """Columns are given the most lenient collation at hand, which an exported query must overrule."""

    mark, quote_mark, types = "?", '"', None

    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def quote(self, name):
        return self.quote_mark + name.replace(self.quote_mark, 2 * self.quote_mark) + self.quote_mark

    def cell(self, value):
        return value

    def load(self, name, table):
        cursor, name = self.connection.cursor(), self.quote(name)
        columns = [
            f"{self.quote(column)} {self.types['zoned' if getattr(dtype, 'time_zone', None) else type(dtype)]}"
            for column, dtype in table.schema.items()
        ]
        cursor.execute(f"DROP TABLE IF EXISTS {name}")
        cursor.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        insert = f"INSERT INTO {name} VALUES ({', '.join([self.mark] * table.width)})"
        cursor.executemany(insert, [list(map(self.cell, row)) for row in table.rows()])

    def run(self, query):
        """The result's columns by name."""
        cursor = self.connection.cursor()
        cursor.execute(query)
        names = [column[0] for column in cursor.description]
        return dict(zip(names, map(list, zip(*cursor.fetchall(), strict=True)), strict=True))


def _types(text, double, moment, zoned, clock, span):
    named = {pl.String: text, pl.Float64: double, pl.Datetime: moment, "zoned": zoned, pl.Time: clock}
    return named | {pl.Duration: span, pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN", pl.Date: "DATE"}


class DuckDB(Database):
    types = _types("VARCHAR COLLATE NOCASE", "DOUBLE", "TIMESTAMP", "TIMESTAMPTZ", "TIME", "INTERVAL")

    def load(self, name, table):
        super().load(name, table.head(1))
        rest = table.slice(1).rename({name: f"c{place}" for place, name in enumerate(table.columns)})
        self.connection.from_arrow(rest.to_arrow()).create_view("rest")
        self.connection.execute(f"INSERT INTO {self.quote(name)} SELECT * FROM rest")


class SQLite(Database):
    types = _types("TEXT COLLATE NOCASE", "REAL", "TEXT", "TEXT", "TEXT", "TEXT")

    def cell(self, value):
        return str(value) if isinstance(value, dt.date | dt.time | dt.timedelta) else value


class PostgreSQL(Database):
    mark, types = "%s", _types("citext", "float8", "timestamp", "timestamptz", "time", "interval")


class MySQL(Database):
    """It holds no NaN or infinity."""

    mark, quote_mark = "%s", "`"
    types = _types("TEXT", "DOUBLE", "DATETIME(6)", "TIMESTAMP(6) NULL", "TIME(6)", "TIME(6)")

    def cell(self, value):
        if getattr(value, "tzinfo", None):
            return value.astimezone(dt.timezone(dt.timedelta(hours=5)))  # The session's zone.
        return None if value != value else value


@contextlib.contextmanager
def duckdb():
    with pytest.importorskip("duckdb").connect(config={"threads": 1}) as connection:
        yield DuckDB("duckdb", connection)


@contextlib.contextmanager
def sqlite():
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        yield SQLite("sqlite", connection)


@contextlib.contextmanager
def postgresql():
    found = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
        *filter(None, [shutil.which("initdb")]),
    ]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    psycopg, programs, password = pytest.importorskip("psycopg"), Path(found[-1]).parent, secrets.token_hex()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with _folder() as (folder, as_owner):
        (folder / "password").write_text(password)
        create = [programs / "initdb", "data", "-NU", "test", "-A", "scram-sha-256", "--pwfile=password"]
        subprocess.run([*create, "-E", "UTF8", "--no-locale"], check=True, **as_owner)
        serve = [
            programs / "postgres",
            "-FD",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            "",
            "--jit=off",
        ]
        login = {
            "host": "127.0.0.1",
            "port": port,
            "user": "test",
            "password": password,
            "dbname": "postgres",
        }
        with _serving(serve, as_owner, psycopg, login) as connection:
            connection.execute("CREATE EXTENSION citext; SET TIME ZONE 'Asia/Tokyo'")
            yield PostgreSQL("postgresql", connection)


@contextlib.contextmanager
def mysql():
    if not (program := shutil.which("mysqld")):
        pytest.skip("MySQL is not installed")
    pymysql = pytest.importorskip("pymysql")
    with _folder() as (folder, as_owner):
        server = [
            program,
            "--no-defaults",
            f"--datadir={folder}/data",
            "--skip-log-bin",
            "--innodb-doublewrite=0",
        ]
        subprocess.run([*server, "--initialize-insecure"], check=True, **as_owner)
        serve = [*server, "--skip-networking", "--mysqlx=OFF", f"--socket={folder}/socket"]
        with _serving(
            serve, as_owner, pymysql, {"unix_socket": f"{folder}/socket", "user": "root"}
        ) as connection:
            for statement in ["CREATE DATABASE test", "USE test", "SET time_zone = '+05:00'"]:
                connection.cursor().execute(statement)
            yield MySQL("mysql", connection)


@contextlib.contextmanager
def _folder():
    """A private folder, and how to run a program in it. Neither server will run as root."""
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        yield Path(folder), {"cwd": folder, "user": user, **quiet}


@contextlib.contextmanager
def _serving(command, as_owner, driver, login):
    with subprocess.Popen(command, **as_owner) as server:
        try:
            with _connect(driver, login) as connection:
                yield connection
        finally:
            server.terminate()


def _connect(driver, login):
    for _ in range(600):
        with contextlib.suppress(driver.OperationalError):
            return driver.connect(**login, autocommit=True)
        time.sleep(0.1)
    return driver.connect(**login, autocommit=True)


DATABASES = {database.__name__: database for database in (duckdb, sqlite, postgresql, mysql)}

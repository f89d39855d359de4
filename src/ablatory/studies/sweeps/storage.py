"""Where trials are kept, and locks that say which coordinator is seeing to each."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from filelock import FileLock, Timeout
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from optuna.storages.journal._file import BaseJournalFileLock

from ablatory.errors import InputError, RunError, require
from ablatory.files import digest, user_path
from ablatory.notices import without_passwords

if TYPE_CHECKING:
    from sqlalchemy import Connection

SECONDS_TO_CONNECT = 10


class Locks(Protocol):
    """A lock is freed when its holder dies."""

    def take(self, name: str, wait: bool) -> bool: ...

    def free(self, name: str) -> None: ...


@dataclass(frozen=True)
class Storage:
    optuna: BaseStorage
    locks: Locks

    @contextmanager
    def alone(self, name: str) -> Iterator[None]:
        self.locks.take(name, wait=True)
        try:
            yield
        finally:
            self.locks.free(name)


@contextmanager
def open_storage(where: str) -> Iterator[Storage]:
    """A journal's path, or a database's URL. `${oc.env:NAME}` stands for a variable."""
    try:
        where = str(OmegaConf.create({"storage": where}).storage)
    except OmegaConfBaseException:
        raise InputError(
            "sweep.storage names a variable that is not set, or has a stray ${"
        ) from None
    if "://" not in where and re.search(r"\b(host|dbname|password)=", where):
        raise InputError("give sweep.storage as a URL: postgresql+psycopg://USER@HOST/DATABASE")
    with (_database if "://" in where else _journal)(where) as storage:
        yield storage


class _FileLocks:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._held: dict[str, FileLock] = {}

    def take(self, name: str, wait: bool) -> bool:
        lock = FileLock(self.folder / digest(name))
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            return False
        self._held[name] = lock
        return True

    def free(self, name: str) -> None:
        self._held.pop(name).release()

    def close(self) -> None:
        for name in list(self._held):
            self.free(name)


class _JournalLock(BaseJournalFileLock):
    """Optuna's own is a link, which a killed holder leaves in everyone's way."""

    def __init__(self, locks: Locks) -> None:
        self.locks = locks

    def acquire(self) -> bool:
        return self.locks.take("journal", wait=True)

    def release(self) -> None:
        self.locks.free("journal")


@contextmanager
def _journal(where: str) -> Iterator[Storage]:
    path = user_path(where)
    with closing(_FileLocks(path.with_name(f".{path.name}.locks"))) as locks:
        try:
            locks.folder.mkdir(parents=True, exist_ok=True)
            locks.take("journal", wait=True)
            _drop_torn_entry(path)
            locks.free("journal")
            journal = JournalStorage(JournalFileBackend(str(path), _JournalLock(locks)))
        except OSError as error:
            raise InputError(f"the journal {path} cannot be opened: {error.strerror}") from None
        except (ValueError, KeyError):
            raise InputError(f"{path} is damaged, or is not an Optuna journal") from None
        yield Storage(journal, locks)


def _drop_torn_entry(path: Path) -> None:
    """What a power cut leaves of the last entry would spoil the next one."""
    with path.open("a+b") as file:
        file.seek(0)
        text = file.read()
        if text and not text.startswith(b'{"op_code"'[: len(text)]):
            raise ValueError
        file.truncate(text.rfind(b"\n") + 1)


@dataclass(frozen=True)
class _AdvisoryLocks:
    connection: "Connection"

    def take(self, name: str, wait: bool) -> bool:
        return self._call("pg_advisory_lock" if wait else "pg_try_advisory_lock", name) is not False

    def free(self, name: str) -> None:
        self._call("pg_advisory_unlock", name)

    def _call(self, function: str, name: str) -> object:
        return self.connection.exec_driver_sql(
            f"SELECT {function}({int(digest(name), 16) // 2})"
        ).scalar()


@contextmanager
def _database(where: str) -> Iterator[Storage]:
    from optuna.exceptions import StorageInternalError
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import SQLAlchemyError

    shown, url = without_passwords(where), _postgresql_url(where)
    settings = {"connect_args": {"connect_timeout": SECONDS_TO_CONNECT}}
    try:
        engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT", **settings)
        connection = engine.connect()
    except (SQLAlchemyError, ValueError) as error:
        raise InputError(f"the database {shown} cannot be reached: {_cause(error)}") from None
    with connection:
        try:
            # The server then finds a dead host in minutes, and frees its locks.
            connection.exec_driver_sql("SET tcp_keepalives_idle = 60")
            connection.exec_driver_sql("SET tcp_keepalives_interval = 10")
            locks = _AdvisoryLocks(connection)
            locks.take("tables", wait=True)
            database = RDBStorage(url, settings | {"pool_pre_ping": True})
            locks.free("tables")
            try:
                yield Storage(database, locks)
            finally:
                database.engine.dispose()
        except (SQLAlchemyError, StorageInternalError) as error:
            raise RunError(
                f"the database {shown} failed: {_cause(error)}; the same command goes on from here"
            ) from None


def _postgresql_url(where: str) -> str:
    scheme, _, rest = where.partition("://")
    if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise InputError(
            f"sweep.storage is a journal's path or a postgresql+psycopg:// URL, not {scheme}://"
        )
    if rest.count("@") > 1:
        raise InputError("sweep.storage has more than one @; in a password, write it as %40")
    require("psycopg", "PostgreSQL", extra="postgresql")
    return f"postgresql+psycopg://{rest}"


def _cause(error: BaseException) -> str:
    while inner := getattr(error, "orig", None) or error.__cause__:
        error = inner
    if isinstance(error, ValueError):  # its text may quote any part of the URL
        return "its URL is malformed"
    return without_passwords(str(error).splitlines()[0])

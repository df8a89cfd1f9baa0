"""A run directory's copy in `--storage`, which a cluster's nodes share. Without one, nothing is transferred."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, quote, unquote, urlsplit

from rlsuite.errors import InputError
from rlsuite.storage.files import PARTIAL_SUFFIX, replace_atomically

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

# They have no directories and replace an object atomically. A rename there is a copy, which S3 limits to 5 GB.
_OBJECT_STORES = ("s3", "gcs", "abfs")


class StorageError(OSError):
    """A transfer failed, for example because of the credentials or the network. The message names the location."""


def split_uri(uri: str) -> SplitResult:
    """Split a storage URI, and percent-encode its path. A storage has no fragments, so `#` belongs to the path."""
    parts = urlsplit(uri, allow_fragments=False)
    return parts._replace(path=quote(parts.path.rstrip("/"), safe="/%"))


def join_location(storage: str, name: str) -> str:
    """Return the URI or the absolute path of directory `name` in `storage`. A URI's query stays at its end."""
    if "://" not in storage:
        return str(Path(storage, name).expanduser().absolute())
    if (parts := split_uri(storage)).password:
        raise InputError(
            "--storage has a password in its URI, which the run would store and print: pass it in the environment, "
            "for S3 as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    return parts._replace(path=f"{parts.path}/{quote(os.fsencode(name))}").geturl()


def get_local_path(location: str) -> Path | None:
    """Return the resolved path that a path or a `file://` URI names, and None for any other URI."""
    if "://" not in location:
        return Path(location).resolve()
    parts = split_uri(location)
    return Path(unquote(parts.path)).resolve() if parts.scheme == "file" else None


@dataclass
class RemoteStorage:
    """Names are relative to the run. pyarrow is imported only if there is a `location`."""

    local_path: Path
    """The run directory, or this process's part of it."""
    location: str | None = None

    @cached_property
    def _remote(self) -> "tuple[FileSystem, PurePosixPath]":
        from pyarrow import fs

        assert self.location
        if "://" not in self.location:
            return fs.LocalFileSystem(), PurePosixPath(self.location)
        try:
            file_system, root = fs.FileSystem.from_uri(self.location)
        except (ValueError, ImportError, OSError) as error:
            raise InputError(f"cannot use the storage {self.location}: {error}") from None
        return file_system, PurePosixPath(root)

    @contextmanager
    def _access_remote(self) -> "Iterator[tuple[FileSystem, PurePosixPath]]":
        try:
            yield self._remote
        except OSError as error:
            raise StorageError(f"the storage {self.location} failed: {error}") from None

    def list_files(self, name: str = "") -> list[str]:
        """Return the remote files at or below `name`."""
        if not self.location:
            return []
        from pyarrow import fs

        with self._access_remote() as (file_system, root):
            infos = [file_system.get_file_info(path := str(root / name))]
            if not infos[0].is_file:
                infos = file_system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
        return _sort_for_transfer([str(PurePosixPath(info.path).relative_to(root)) for info in infos if info.is_file])

    def upload_files(self, name: str = "") -> None:
        if not self.location:
            return
        from pyarrow import fs

        source = self.local_path / name
        paths = [source] if source.is_file() else [path for path in source.rglob("*") if path.is_file()]
        with self._access_remote() as (file_system, root):
            for file_name in _sort_for_transfer([str(path.relative_to(self.local_path)) for path in paths]):
                local_name, remote_name = str(self.local_path / file_name), str(root / file_name)
                if file_system.type_name in _OBJECT_STORES:
                    fs.copy_files(local_name, remote_name, fs.LocalFileSystem(), file_system)
                else:
                    file_system.create_dir(str((root / file_name).parent))
                    fs.copy_files(local_name, remote_name + PARTIAL_SUFFIX, fs.LocalFileSystem(), file_system)
                    file_system.move(remote_name + PARTIAL_SUFFIX, remote_name)

    def download_files(self, name: str = "") -> None:
        for file_name in self.list_files(name):
            from pyarrow import fs

            with (
                replace_atomically(self.local_path.absolute() / file_name) as temporary_path,
                self._access_remote() as (file_system, root),
            ):
                fs.copy_files(str(root / file_name), str(temporary_path), file_system, fs.LocalFileSystem())

    def remove_stale_files(self, directory: str, pattern: str) -> None:
        """Remove the remote files below `directory` that match `pattern` and have no local counterpart."""
        for file_name in self.list_files(directory):
            if PurePosixPath(file_name).match(pattern) and not (self.local_path / file_name).exists():
                with self._access_remote() as (file_system, root):
                    file_system.delete_file(str(root / file_name))

    def remove_directory(self, name: str) -> None:
        """Remove it on both sides."""
        shutil.rmtree(self.local_path / name, ignore_errors=True)
        if self.location:
            with suppress(StorageError), self._access_remote() as (file_system, root):
                file_system.delete_dir(str(root / name))


def _sort_for_transfer(names: list[str]) -> list[str]:
    """`trial.json` and `summary.json` declare other files complete, so they go last. Temporary files stay behind."""
    complete_names = (name for name in names if not name.endswith((PARTIAL_SUFFIX, ".lock", ".reserve")))
    return sorted(complete_names, key=lambda name: (name.endswith("trial.json"), name.endswith("summary.json"), name))

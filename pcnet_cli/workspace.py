"""Where datasets and runs live, and how a file gets its final name only when it is whole."""

import itertools
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pcnet_cli.errors import InputError

DEFAULT_WORKDIR = Path("pcnet-work")
WORKDIR_VARIABLE = "PCNET_WORKDIR"

MANIFEST_FILE = "manifest.json"
MODEL_FILE = "model.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
METRICS_FILE = "metrics.csv"
CURVES_FILE = "curves.png"

BUNDLED = "aerial"
BUNDLED_MODEL = Path(__file__).parent / "models" / BUNDLED / MODEL_FILE

NAME = re.compile(r"\w(?:[\w. +-]{0,98}[\w+-])?")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path beside `target`, for a file or a folder, that takes its place if the block succeeds."""
    with scratch_path(target) as partial:
        yield partial
        partial.replace(target)


@contextmanager
def scratch_path(target: Path) -> Iterator[Path]:
    """An unused hidden path beside `target`, removed afterwards."""
    path = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        yield path
    except OSError as error:
        raise unwritable(target, error) from error
    finally:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif path.exists():
            path.unlink()


def check_target(target: Path) -> None:
    """Refuse, before any work, a file that could not be written."""
    try:
        if target.is_dir():
            raise InputError(f"{target} is a folder. Name a file to write.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {target}: there is no folder {target.parent}. Create it first.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise unwritable(target, error) from error


def unwritable(target: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {target}: {error.strerror or error}. Check the folder's rights and free space.")


@dataclass(frozen=True)
class Shelf:
    """A folder of named things of one kind."""

    folder: Path
    kind: str
    remedy: str

    def holding(self, file: str) -> list[Path]:
        """The entries that have this file, newest first."""
        files = [path for path in self.folder.glob(f"*/{file}") if NAME.fullmatch(path.parent.name)]
        return [path.parent for path in sorted(files, key=lambda path: path.stat().st_mtime_ns, reverse=True)]

    def find(self, name: str | None, file: str) -> Path:
        """The entry of this name, or the newest."""
        entries = self.holding(file)
        for entry in entries:
            if name in (None, entry.name):
                return entry
        if entries:
            known = ", ".join(entry.name for entry in entries)
            raise InputError(f"There is no {self.kind} named {name!r} in {self.folder}. Choose from: {known}.")
        named = "" if name is None else f" named {name!r}"
        raise InputError(f"There is no {self.kind}{named} in {self.folder}. {self.remedy}")

    def vacancy(self, name: str | None, default: str) -> Path:
        """Where a new entry goes: under the given name, or else the first of default, default-2, ... that is free."""
        if name is not None and not NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a {self.kind}. Use letters, digits, '-', '_' and '.' only.")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(self.folder, error) from error
        if name is not None:
            if (self.folder / name).exists():
                raise InputError(f"{self.folder / name} exists already. Give another --name, or delete that folder.")
            return self.folder / name
        stem = re.sub(r"[^\w-]+", "-", default)[:80].strip("-") or self.kind
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(self.folder / free for free in names if not (self.folder / free).exists())


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def datasets(self) -> Shelf:
        return Shelf(self.root / "datasets", "dataset", "Make one with `pcnet prepare scans FOLDER`.")

    @property
    def runs(self) -> Shelf:
        return Shelf(self.root / "runs", "model", "Train one with `pcnet train psiunet`, or name a model file.")

    @property
    def scores(self) -> Path:
        """For pictures of scores that belong to no run."""
        return self.root / "scores"

    def dataset(self, name: str | None = None) -> Path:
        return self.datasets.find(name, MANIFEST_FILE)

    def model(self, name: str | None = None) -> Path:
        """The file of a finished run, by default the newest, or of the bundled model. Any other name may be a path."""
        if name == BUNDLED:
            return BUNDLED_MODEL
        if name is not None and name not in (run.name for run in self.runs.holding(MODEL_FILE)):
            for path in (Path(name), Path(name) / MODEL_FILE):
                if path.is_file():
                    return path
            if name in (run.name for run in self.runs.holding(CHECKPOINT_FILE)):
                raise InputError(f"The run {name!r} has not finished. Repeat its `pcnet train` command with --resume.")
        return self.runs.find(name, MODEL_FILE) / MODEL_FILE

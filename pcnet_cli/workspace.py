"""Where datasets and runs live."""

import itertools
import re
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from pcnet_cli.atomic import LOCK, locked, remove_leftovers, unwritable
from pcnet_cli.errors import InputError

DEFAULT_WORKDIR = Path("pcnet-work")
WORKDIR_VARIABLE = "PCNET_WORKDIR"

MANIFEST_FILE = "manifest.json"
MODEL_FILE = "model.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
RUN_FILE = "run.json"
METRICS_FILE = "metrics.csv"
CURVES_FILE = "curves.png"

BUNDLED = "aerial"
BUNDLED_MODEL = Path(__file__).parent / "models" / BUNDLED / MODEL_FILE

NAME = re.compile(r"\w(?:[\w. +-]{0,98}[\w+-])?")

CLAIM_SECONDS = 1
"""A name's lock may be held for a moment by a command that is only looking for leftovers."""


@dataclass(frozen=True)
class Shelf:
    """A folder of named things of one kind."""

    folder: Path
    kind: str
    remedy: str
    bundled: tuple[str, ...] = ()
    """Names that need no entry."""

    def holding(self, file: str) -> list[Path]:
        """The entries that have this file, newest first."""
        times = {}
        for path in self.folder.glob(f"*/{file}"):
            with suppress(FileNotFoundError):  # a run that finishes removes its checkpoint
                times[path.parent] = path.stat().st_mtime_ns
        return [entry for entry in sorted(times, key=times.__getitem__, reverse=True) if NAME.fullmatch(entry.name)]

    def find(self, name: str | None, file: str) -> Path:
        """The entry of this name, or the newest."""
        entries = self.holding(file)
        for entry in entries:
            if name in (None, entry.name):
                return entry
        if entries:
            known = ", ".join([*(entry.name for entry in entries), *self.bundled])
            raise InputError(f"There is no {self.kind} named {name!r} in {self.folder}. Choose from: {known}.")
        named = "" if name is None else f" named {name!r}"
        raise InputError(f"There is no {self.kind}{named} in {self.folder}. {self.remedy}")

    def claim(self, name: str) -> ExitStack | None:
        """Keeps other commands from this name until it is closed. None if one of them has it."""
        claim = ExitStack()
        try:
            claim.enter_context(locked(self.folder / f".{name}{LOCK}", CLAIM_SECONDS))
        except TimeoutError:
            return None
        except OSError as error:
            raise unwritable(self.folder, error) from error
        return claim

    def is_claimed(self, name: str) -> bool:
        if claim := self.claim(name):
            claim.close()
        return claim is None

    def vacancy(self, name: str | None, default: str) -> tuple[Path, ExitStack]:
        """Where a new entry goes, and the claim on it: the given name, or the first free of default, default-2, ..."""
        if name is not None and not NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a {self.kind}. Use letters, digits, spaces and - _ . + only.")
        remove_leftovers(self.folder)
        stem = re.sub(r"[^\w-]+", "-", default)[:80].strip("-") or self.kind
        defaults = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        for entry in map(self.folder.joinpath, [name] if name else defaults):
            if not entry.exists() and (claim := self.claim(entry.name)):
                if not entry.exists():  # the one who had the claim may just have made it
                    return entry, claim
                claim.close()
        if entry.exists():
            raise InputError(f"{entry} exists already. Give another --name, or delete that folder.")
        raise InputError(f"Another command is making {entry} right now. Give another --name.")


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def datasets(self) -> Shelf:
        return Shelf(self.root / "datasets", "dataset", "Make one with `pcnet prepare scans FOLDER`.")

    @property
    def runs(self) -> Shelf:
        remedy = f"Train one with `pcnet train psiunet`, or name a model file or the bundled {BUNDLED}."
        return Shelf(self.root / "runs", "model", remedy, bundled=(BUNDLED,))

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

"""What a canary is: the schema of `jobs/*.toml` and of a site's `[[canary]]` tables."""

from functools import cache
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Optional, Union

from msgspec import Meta, Struct

from probe.system.tomlfile import convert, read_packaged

Profile = Literal["quick", "standard", "full"]
Feature = str  # as the `feature` of a built-in canary names it
Mechanism = str  # a key of the table of mechanisms
SubmitValue = Union[str, int, float, bool]

PROFILES: tuple[Profile, ...] = ("quick", "standard", "full")
CONTROL = "control"  # the plain job; every other canary adds one feature to it
MAX_FILE_BYTES = 64 * 1024**3


class File(Struct, forbid_unknown_fields=True, kw_only=True):
    """A file of random bytes that travels to the job or back."""

    path: str
    size: Union[Annotated[int, Meta(ge=0, le=MAX_FILE_BYTES)], Literal["large"]] = 1024
    executable: bool = False  # inputs: a script, which must arrive able to run
    remap: str = ""  # outputs: the name that it must come back under

    def __post_init__(self) -> None:
        for path in filter(None, (self.path or "/", self.remap)):
            parts = PurePosixPath(path).parts
            # HTCondor's file lists have no way to escape these characters.
            odd = any(char in path for char in ',;=$\\"*?') or not path.isprintable()
            if odd or not parts or path.startswith("/") or ".." in parts or path != path.strip():
                raise ValueError(f"{path!r} is not a plain relative file name")


class Canary(Struct, forbid_unknown_fields=True, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9_-]{0,39}\Z")]
    description: str = ""
    profile: Profile = "standard"  # the smallest profile that has it
    feature: Optional[Feature] = None  # `standard` leaves it out unless the site uses this
    mechanism: Optional[Mechanism] = None
    inputs: list[File] = []
    outputs: list[File] = []
    script: str = ""  # extra sh commands; the canary fails unless they exit 0
    submit: dict[str, SubmitValue] = {}
    where: str = ""  # a ClassAd expression on the slot; elsewhere the canary is skipped

    @property
    def has_directories(self) -> bool:
        return any("/" in file.path for file in (*self.inputs, *self.outputs))

    @property
    def lists_outputs(self) -> bool:
        """HTCondor finds new top-level files by itself, but a folder comes back only from a list."""
        return any("/" in file.path for file in self.outputs)


def jobs_folder() -> Path:
    return Path(str(resources.files("probe.jobs")))


@cache
def built_in_canaries() -> tuple[Canary, ...]:
    paths = sorted(jobs_folder().glob("*.toml"))
    return tuple(convert(read_packaged(path), Canary, path.name) for path in paths)

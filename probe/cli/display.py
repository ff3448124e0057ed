"""The one line on a terminal that shows what a run is doing, and vanishes before the report."""

import sys
from typing import TYPE_CHECKING, Optional

if TYPE_CHECKING:
    from rich.progress import Progress


class LiveLine:
    def __init__(self) -> None:
        self._progress: Optional[Progress] = None

    def show(self, message: str) -> None:
        if self._progress is None:
            self._progress = _started()
        self._progress.update(self._progress.task_ids[0], description=message, refresh=True)

    def clear(self) -> None:
        progress, self._progress = self._progress, None
        if progress is not None:
            progress.stop()


def _started() -> "Progress":
    from rich.cells import cell_len
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.table import Column

    cell_len("\u4e00")  # makes rich import its width tables now: under --run-as it may lack access later
    progress = Progress(
        SpinnerColumn("line"),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
        console=Console(file=sys.stderr),
        expand=True,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    progress.add_task("", total=None)
    progress.start()
    progress.console.show_cursor()  # or a run that is killed or suspended leaves the shell without one
    return progress


LINE = LiveLine()  # there is one terminal, however many parts of a command report progress

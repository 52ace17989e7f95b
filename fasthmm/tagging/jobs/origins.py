"""What an output folder remembers of each output: whose it is, and how it was made."""

import enum
import filecmp
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from fasthmm.tagging.jobs.files import Job
from fasthmm.tagging.options import Reading, Writing

RECORDS = ".fasthmm"  # the folder, among the outputs, that has a record under each one's name


class Origin(NamedTuple):
    """All that an output depends on."""

    source: str
    stamp: list[int]  # the size and two times: the change time shows edits that hide the other
    model: str
    reading: Reading
    writing: Writing

    @classmethod
    def of(cls, job: Job, model: str) -> "Origin":
        """Describe a job's input as it is now; `model` is the tagger's digest."""
        status = os.stat(job.source)
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        reading = Reading(**vars(job.reading))  # guessed or stated, a format gives the same bytes
        return cls(os.path.realpath(job.source), stamp, model, reading, job.writing)


class Found(enum.Enum):
    """What stands where an output is to go."""

    NOTHING = enum.auto()
    UP_TO_DATE = enum.auto()
    OUTDATED = enum.auto()  # as we wrote it, from the same input
    CHANGED = enum.auto()  # once ours, but it may hold work that tagging cannot make again
    UNRECORDED = enum.auto()


def record_of(origin: Origin, output: Path) -> bytes:
    """Return the record of an output that was just written."""
    facts = {
        "input": [origin.source, *origin.stamp],
        "model": origin.model,
        "options": [asdict(origin.reading), asdict(origin.writing)],
        "output": _stamp(output),
    }
    return json.dumps(facts, indent=1).encode()


def look_at(output: Path, origin: Origin) -> Found:
    """Compare what is at `output` with its record, and raise if another input made it."""
    if not os.path.lexists(output):
        return Found.NOTHING
    record = output.parent / RECORDS / output.name
    if not (output.is_file() and record.is_file()):
        return Found.UNRECORDED
    try:
        facts = json.loads(record.read_bytes())
        (source, *stamp), (reading, writing) = facts["input"], facts["options"]
        before = Origin(source, stamp, facts["model"], Reading(**reading), Writing(**writing))
        untouched = facts["output"] == _stamp(output)
    except (ValueError, LookupError, TypeError):
        return Found.CHANGED  # a power cut can leave a record empty
    if before.source != origin.source and not _may_have_moved(before, origin):
        raise FileExistsError(
            f"{output} is the output of {before.source}, and {origin.source} would overwrite it; "
            "choose another folder, or delete it"
        )
    if before.source != origin.source or not untouched:
        return Found.CHANGED
    return Found.UP_TO_DATE if before == origin else Found.OUTDATED


def _may_have_moved(before: Origin, now: Origin) -> bool:
    if os.path.isfile(before.source):
        return filecmp.cmp(before.source, now.source, shallow=False)
    return before.stamp[:1] == now.stamp[:1]


def _stamp(output: Path) -> list[int]:
    status = output.stat()
    return [status.st_size, status.st_mtime_ns]

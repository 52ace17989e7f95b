import errno
import os
import stat
import subprocess
import sys
import threading

import pytest

from fasthmm.storage import drafts
from fasthmm.storage.atomic import atomic_write


def write(path, content=b"new"):
    with atomic_write(path) as file:
        file.write(content)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    return path


def test_a_replaced_file_keeps_its_permissions(old):
    old.chmod(0o640)
    write(old)
    assert old.read_bytes() == b"new"
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_a_new_file_gets_the_usual_permissions(old):
    write(old.with_name("other"))
    assert old.with_name("other").stat().st_mode == old.stat().st_mode


def test_a_full_disk_leaves_the_old_file_and_no_draft(old):
    def fill():
        with atomic_write(old) as file:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space") as caught:
        fill()
    assert caught.value.filename == str(old)
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.skipif(os.name != "posix", reason="needs locks")
def test_a_kill_leaves_the_old_file_and_a_draft_that_the_next_writer_removes(old):
    script = (
        "import os, sys; from fasthmm.storage.atomic import atomic_write\n"
        "with atomic_write(sys.argv[1]) as f: f.write(b'half'); f.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, old]).returncode == 9
    assert old.read_bytes() == b"old"
    assert len(list(old.parent.iterdir())) == 2
    write(old.with_name(".mine.tmp"))
    write(old)
    assert sorted(os.listdir(old.parent)) == [".mine.tmp", "out"]


def test_drafts_in_use_are_left_alone(old):
    with drafts.draft_folder(old.parent) as folder, atomic_write(old) as file:
        file.write(b"last")
        write(old)
        write(folder / "part")
    assert old.read_bytes() == b"last"
    assert list(old.parent.iterdir()) == [old]


def test_without_locks_age_decides(old, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(drafts, "_lock", refuse)
    stale, fresh = (old.with_name(f".out.{digit * 8}-{digit * 12}.tmp") for digit in "01")
    stale.touch()
    fresh.touch()
    os.utime(stale, (0, 0))
    write(old)
    assert sorted(old.parent.iterdir()) == [fresh, old]


def test_a_crowded_folder_is_listed_once(tmp_path, monkeypatch):
    for number in range(300):
        (tmp_path / str(number)).touch()
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    for name in "abc":
        write(tmp_path / name)
    assert listed == [tmp_path]


@pytest.mark.skipif(os.name != "posix", reason="syncs a folder")
@pytest.mark.parametrize("durable", [True, False])
def test_the_folder_is_synced_after_the_rename(old, monkeypatch, durable):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda d: synced.append((os.fstat(d).st_ino, old.read_bytes()))
    )
    with atomic_write(old, durable) as file:
        file.write(b"new")
    assert synced == [(old.stat().st_ino, b"old")] * durable + [(old.parent.stat().st_ino, b"new")]


def test_a_link_keeps_pointing_at_its_file(old):
    link = old.with_name("link")
    link.symlink_to(old)
    write(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


def test_a_missing_folder_is_named_without_the_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write(tmp_path / "nowhere" / "out")
    assert caught.value.filename == str(tmp_path / "nowhere" / "out")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Thread(target=write, args=(pipe,))
    writer.start()
    assert pipe.read_bytes() == b"new"
    writer.join()
    assert pipe.is_fifo()


@pytest.mark.skipif(not os.path.exists("/dev/stdout"), reason="needs /dev/stdout")
def test_standard_output_is_appended_to(old):
    script = (
        "from fasthmm.storage.atomic import atomic_write\n"
        "with atomic_write('/dev/stdout') as f: f.write(b'new')"
    )
    with old.open("ab") as log:
        subprocess.run([sys.executable, "-c", script], stdout=log, check=True)
    assert old.read_bytes() == b"oldnew"

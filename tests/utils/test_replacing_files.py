"""Users' files when another program holds them, a folder is locked, or the disk is full."""

import builtins
import contextlib
import errno
import os
from pathlib import Path

import pytest

import minigrad
from minigrad.commands import main as cli
from minigrad.utils import files
from minigrad.vision import catalog, download, sources

QUICK = ["lab", "scale-invariance", "--quick", "--out"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("MINIGRAD_DATA", raising=False)
    monkeypatch.setattr(sources, "cache", lambda: tmp_path / "cache")
    (tmp_path / "Zoë 結果").mkdir()
    return (tmp_path / "Zoë 結果").resolve()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextlib.contextmanager
def held(path, for_a_moment=False, readable=True):
    """Hold a file as another program does: really on Windows, and elsewhere by its rules.

    With `for_a_moment`, it is let go once it has been refused twice.
    """
    refusals, holding = [], [path]
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as hold:
        if os.name == "nt":
            import _winapi

            sharing = 1 if readable else 0  # FILE_SHARE_READ
            handle = _winapi.CreateFile(
                str(path), _winapi.GENERIC_READ, sharing, 0, _winapi.OPEN_EXISTING, 0, 0
            )
            hold.callback(_winapi.CloseHandle, handle)
        hold.callback(holding.clear)

        def watched(function):
            def call(*args, **options):
                try:
                    names = [Path(arg) for arg in args if isinstance(arg, str | Path)]
                    if os.name != "nt" and holding and path in names:
                        raise PermissionError(errno.EACCES, "Access is denied")
                    return function(*args, **options)
                except PermissionError:
                    refusals.append(args)
                    if for_a_moment and len(refusals) == 2:
                        hold.close()
                    raise

            return call

        patch.setattr(os, "replace", watched(os.replace))
        patch.setattr(os, "unlink", watched(os.unlink))
        if not readable:
            patch.setattr(builtins, "open", watched(open))
        if not for_a_moment:
            patch.setattr(files, "PATIENCE", 0.05)
        yield
    assert refusals


def test_save_and_load_wait_for_a_held_file(folder):
    path = folder / "modèle 1.pt"
    minigrad.save(1, path)
    with held(path, for_a_moment=True):
        minigrad.save(2, path)
    with held(path, for_a_moment=True, readable=False):
        assert minigrad.load(path) == 2
    with held(path), pytest.raises(PermissionError, match="unchanged.*another program"):
        minigrad.save(3, path)
    assert minigrad.load(path) == 2 and list(folder.iterdir()) == [path]


def test_deleting_waits_for_a_held_file(folder):
    (folder / "a").touch()
    with held(folder / "a", for_a_moment=True):
        files.write_together({folder / "a": None})
    assert not contents(folder)


def test_reading_data_waits_for_a_held_file(folder):
    (folder / "mnist.npz").write_bytes(sources.SAMPLE.read_bytes())
    with held(folder / "mnist.npz", for_a_moment=True, readable=False):
        assert len(sources.load("mnist", folder).test_labels) == 2000


@pytest.mark.parametrize("readable", [True, False])
def test_the_lab_waits_for_a_held_figure_or_changes_nothing(folder, capsys, readable):
    figure = folder / "scale-invariance.png"
    assert cli.main([*QUICK, str(folder)]) == 0
    before = contents(folder)
    with held(figure, readable=readable):
        assert cli.main([*QUICK, str(folder), "--seed", "1"]) == 1
    assert contents(folder) == before
    with held(figure, for_a_moment=True, readable=readable):
        assert cli.main([*QUICK, str(folder), "--seed", "1"]) == 0
    after = contents(folder)
    assert after.keys() == before.keys() and all(after[name] != before[name] for name in after)


def test_a_folder_that_cannot_be_written_is_tried_once(folder, monkeypatch, capsys):
    attempts = []

    def refusing(function):
        def call(path, *args, **options):
            if isinstance(path, str | Path) and Path(path).parent == folder:
                attempts.append(path)
                raise PermissionError(errno.EACCES, "Access is denied")
            return function(path, *args, **options)

        return call

    monkeypatch.setattr(builtins, "open", refusing(open))
    monkeypatch.setattr(os, "open", refusing(os.open))
    with pytest.raises(PermissionError, match="a.pt"):
        minigrad.save(1, folder / "a.pt")
    with pytest.raises(PermissionError):
        download.fetch(catalog.Source("", "", (0, 0), mirrors=(), sha256=()), folder)
    assert cli.main([*QUICK, str(folder)]) == 1
    printed = capsys.readouterr()
    assert len(attempts) == 3 and folder.name in printed.err and "Verdict" not in printed.out


def test_new_content_is_on_the_disk_before_it_replaces_the_old(folder, monkeypatch):
    path, synced = folder / "a", []
    path.write_bytes(b"old")
    monkeypatch.setattr(
        os, "fsync", lambda file: synced.append((os.fstat(file).st_size, path.read_bytes()))
    )
    files.write(path, b"new content")
    assert synced == [(11, b"old")] and path.read_bytes() == b"new content"


def test_a_failed_group_leaves_no_new_file(folder):
    (folder / "b").write_bytes(b"old")
    with held(folder / "b"), pytest.raises(PermissionError):
        files.write_together({folder / "a": b"new", folder / "b": b"new"})
    assert contents(folder) == {"b": b"old"}

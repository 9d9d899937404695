"""Fetching a data set from its mirrors. Nothing else in minigrad touches the network."""

import hashlib
import io
import itertools
from pathlib import Path

from minigrad.utils import files
from minigrad.vision.catalog import IDX_NAMES, DatasetNotFound, Source

TIMEOUT = 15  # seconds of silence before the next mirror is tried


def fetch(source: Source, folder: Path) -> None:
    """Download those of the four files that `folder` lacks."""
    names = itertools.chain(*IDX_NAMES.values())
    fetch_files(source.title, source.mirrors, dict(zip(names, source.sha256)), folder)


def fetch_files(title: str, mirrors: tuple[str, ...], sha256: dict[str, str], folder: Path) -> None:
    import pooch

    files.prepare_folder(folder)
    missing = {name: sha for name, sha in sha256.items() if not (folder / name).exists()}
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT, chunk_size=1 << 16)
    failures = []
    for mirror in mirrors:
        for name, sha in list(missing.items()):
            content = io.BytesIO()
            try:
                downloader(mirror + name, content, None)
                if hashlib.sha256(content.getvalue()).hexdigest() != sha:
                    raise ValueError("its SHA-256 is not the published one")
            except (OSError, ValueError) as error:
                failures.append(f"  {mirror}{name}: {error}")
                break
            files.write(folder / name, content.getvalue())
            del missing[name]
        if not missing:
            return
    raise DatasetNotFound(
        f"Could not download {title}. Get {', '.join(missing)} some other way, "
        f"and put them in {folder}\nWhat was tried:\n" + "\n".join(failures)
    )

"""Fetching a data set from its mirrors. Nothing else in minigrad touches the network."""

import itertools
from pathlib import Path

from minigrad.vision.catalog import IDX_NAMES, DatasetNotFound, Source

TIMEOUT = 15  # seconds of silence before the next mirror is tried


def fetch(source: Source, folder: Path) -> None:
    """Download those of the four files that `folder` lacks."""
    import pooch

    folder.mkdir(parents=True, exist_ok=True)
    names = itertools.chain(*IDX_NAMES.values())
    missing = {name: sha for name, sha in zip(names, source.sha256) if not (folder / name).exists()}
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT, chunk_size=1 << 16)
    failures = []
    for mirror in source.mirrors:
        try:
            for name, sha in list(missing.items()):
                # pooch gives a file its name only once the checksum agrees.
                pooch.retrieve(mirror + name, f"sha256:{sha}", name, folder, downloader=downloader)
                del missing[name]
            return
        except (OSError, ValueError) as error:
            failures.append(f"  {mirror}{name}: {error}")
    raise DatasetNotFound(
        f"Could not download {source.title}. Get {', '.join(missing)} some other way, "
        f"and put them in {folder}\nWhat was tried:\n" + "\n".join(failures)
    )

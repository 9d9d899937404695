"""Loading a batch of picture files quickly, with the bits and draws of one file at a time.

Nearly all the time goes to Pillow. So threads share the files, since Pillow lets them run at once,
and what does not change from epoch to epoch is remembered.
"""

import copy
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from minigrad._kernels import empty, get_num_threads
from minigrad.tensors.generator import default, drawing_from
from minigrad.tensors.tensor import Tensor, from_array
from minigrad.utils.data.dataloader import default_collate
from minigrad.vision.io import PictureFile
from minigrad.vision.transforms import (
    CenterCrop,
    Compose,
    Grayscale,
    Pad,
    Resize,
    ToPILImage,
    ToTensor,
)
from minigrad.vision.transforms.batches import is_known, steps_of
from minigrad.vision.transforms.kinds import Frame, Transform, frame_of

MEMORY = 250 * 2**20  # bytes of pictures that one data set remembers
WORTH_THREADS = 128 * 128  # pixels. On fewer, threads only wait for each other's Python.

Job = Callable[[], Any]


class PreparedPictures:
    """Files, decoded and put through the `steps` that give the same picture every time."""

    def __init__(self, steps: list[Any]) -> None:
        self.steps = copy.deepcopy(steps)  # the user may change theirs
        self.remembered: dict[tuple[str, int, int], Any] = {}
        self.room = MEMORY

    def open(self, path: str) -> tuple[Job, Frame, int]:
        """The job that gives the picture, the picture's size, and how many pixels it starts as."""
        status = os.stat(path)
        key = path, status.st_size, status.st_mtime_ns
        if (known := self.remembered.get(key)) is not None:
            return lambda: known, frame_of(known), known.height * known.width
        file = PictureFile(path)
        frame = frame_of(file.picture)
        for step in self.steps:
            frame = step.frame_after(frame)

        def prepare() -> Any:
            picture = Compose(self.steps)(file.decode("RGB"))
            notes = sum(len(x) for x in picture.info.values() if isinstance(x, bytes | str))
            # Once full, it stays as it is: under a shuffle, no picture is likelier than another.
            if (size := 4 * picture.height * picture.width + notes + 1000) <= self.room:
                self.room -= size
                # A copy leaves the decoder's state behind, as any step has done.
                self.remembered[key] = picture if self.steps else picture.copy()
            return picture

        return prepare, frame, file.picture.height * file.picture.width


class BatchLoader:
    """Loads the batches of one data set."""

    def __init__(self) -> None:
        self.pictures = PreparedPictures([])

    def load(self, paths: list[str], transform: Transform | None) -> Any:
        """The transformed files as a batch, or None if there is no quicker way than one by one."""
        steps = steps_of(transform)
        fixed = [*itertools.takewhile(_is_fixed, steps)]
        rest = steps[len(fixed) :]
        if repr(fixed) != repr(self.pictures.steps):
            self.pictures = PreparedPictures(fixed)
        if all(map(_can_be_planned, rest)) and ToTensor in map(type, rest):
            return self._stacked(paths, rest)
        if not any(type(step) in (Resize, CenterCrop) for step in fixed):
            return None  # a batch of whole photographs might not fit in memory
        # A user's code runs in the calling thread, in order, and may write to its picture.
        pictures: list[Any] = [None] * len(paths)
        self._run(paths, [], pictures.__setitem__)
        return default_collate([Compose(rest)(picture.copy()) for picture in pictures])

    def _stacked(self, paths: list[str], steps: list[Any]) -> Tensor:
        batch: Any = None

        def store(i: int, image: Tensor) -> None:
            nonlocal batch
            if batch is None:
                batch = empty((len(paths), *image.shape), image.dtype)
            if image.array.shape != batch.shape[1:]:
                raise RuntimeError(
                    f"the images in a batch must have one shape, but {paths[0]} gives "
                    f"{batch.shape[1:]} and {paths[i]} gives {image.array.shape}: "
                    "use Resize((height, width)) or a crop"
                )
            batch[i] = image.array

        self._run(paths, steps, store)
        return from_array(batch)

    def _run(self, paths: list[str], steps: list[Any], store: Callable[[int, Any], None]) -> None:
        """store(i, transformed picture i) for each path; for the first, before any other."""
        stream, lock, waiting = default.generator, threading.Lock(), enumerate(paths)

        def do_next() -> int:
            """The pixels that it worked on, or 0 at the end."""
            with lock:  # draws are made in the files' order, from their sizes alone
                if (entry := next(waiting, None)) is None:
                    return 0
                i, path = entry
                job, frame, pixels = self.pictures.open(path)
                edits = [*_planned(steps, frame)]
            store(i, Compose(edits)(job()))
            return max(pixels, 1)

        def work() -> None:
            nonlocal waiting
            try:
                with drawing_from(stream):
                    while do_next():
                        pass
            finally:  # an error or Ctrl-C stops the others too
                waiting = enumerate([])

        helpers = get_num_threads() - 1 if do_next() > WORTH_THREADS else 0
        with ThreadPoolExecutor(max(helpers, 1)) as pool:
            futures = [pool.submit(work) for _ in range(helpers)]
            work()
        for future in futures:
            future.result()


def _planned(steps: list[Any], frame: Frame) -> Iterator[Transform]:
    for step in steps:
        yield step.plan(frame)
        frame = step.frame_after(frame)


def _is_fixed(step: Any) -> bool:
    return type(step) in (Resize, CenterCrop, Pad, Grayscale)


def _can_be_planned(step: Any) -> bool:
    """Only Pillow knows the size of an expanded rotation."""
    return is_known(step) and type(step) is not ToPILImage and not getattr(step, "expand", False)

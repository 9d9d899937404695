# The thread pool. A job is cut into pieces, which the caller and the workers claim from one
# counter. So the caller never waits for a worker that has not started: on a busy machine it
# does the pieces itself.

from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_release_lock,
    PyThread_start_new_thread,
    PyThread_type_lock,
)

import operator
import os

cdef enum:
    MAX_THREADS = 64
    SPINS = 1000  # yields before an idle thread sleeps: some hundreds of microseconds
    PIECE = 6144  # the least work worth handing over, in elements read and written once

cdef struct Seat:  # one thread's place; seat 0 is the caller's
    index signals  # a semaphore: -1 while the thread sleeps on `lock`
    PyThread_type_lock lock
    char* scratch
    char padding[104]  # keeps seats on separate cache lines

cdef struct Board:  # the job in hand
    Task task
    void* job
    index items, pieces, unclaimed, last_claimed, unfinished

cdef Seat seats[MAX_THREADS]
cdef Board board
cdef index threads = 1, seated = 0, scratch_size = 0  # these and `busy` are guarded by the GIL
cdef bint busy = False
cdef list scratch_blocks = []


cdef void signal(Seat* seat) noexcept nogil:
    if atomic_add(&seat.signals, 1) == 0:
        PyThread_release_lock(seat.lock)


cdef void await_signal(Seat* seat) noexcept nogil:
    cdef int spins = 0
    while atomic_get(&seat.signals) == 0 and spins < SPINS:
        sched_yield()
        spins += 1
    if atomic_add(&seat.signals, -1) < 0:
        PyThread_acquire_lock(seat.lock, WAIT_LOCK)


cdef void do_pieces(Seat* seat) noexcept nogil:
    # The caller works from the front and workers from the back, so that from one kernel to the
    # next the same part of a tensor tends to stay in the same core's cache.
    cdef index piece = -1
    while atomic_add(&board.unclaimed, -1) >= 0:
        piece = piece + 1 if seat == &seats[0] else atomic_add(&board.last_claimed, -1)
        board.task(board.job, board.items * piece // board.pieces,
                   board.items * (piece + 1) // board.pieces, seat.scratch)
        if atomic_add(&board.unfinished, -1) == 0:
            signal(&seats[0])


cdef void worker(void* seat) noexcept nogil:
    while True:
        await_signal(<Seat*>seat)
        do_pieces(<Seat*>seat)


cdef int prepare(index scratch_bytes) except -1:
    """Start the workers that are missing, and give every seat enough scratch memory."""
    global seated, threads, scratch_size, scratch_blocks
    cdef index i
    while seated < threads:
        seats[seated].signals = 0
        seats[seated].lock = PyThread_allocate_lock()
        if seats[seated].lock == NULL:
            raise MemoryError()
        PyThread_acquire_lock(seats[seated].lock, WAIT_LOCK)
        if seated > 0 and <long>PyThread_start_new_thread(worker, &seats[seated]) == -1:
            threads = seated  # the system allows no more
        else:
            seated += 1
    if scratch_bytes > scratch_size or len(scratch_blocks) != seated:
        scratch_blocks = [allocate(max(scratch_bytes, scratch_size)) for _ in range(seated)]
        scratch_size = max(scratch_bytes, scratch_size)
        for i in range(seated):
            seats[i].scratch = (<Block>scratch_blocks[i]).start
    return 0


cdef index threads_for(double work) noexcept:
    return <index>max(1.0, min(<double>threads, work / PIECE))


cdef index pieces_for(double work) noexcept:
    """One piece a thread, or for long jobs up to eight, in case one thread falls behind."""
    if threads == 1:
        return 1
    return threads_for(work) * <index>min(8.0, 1 + work / (threads * 48 * PIECE))


cdef int parallel(Task task, void* job, index items, double work, index scratch_bytes) except -1:
    """Run task over range(items). Its result must not depend on where the range is cut."""
    global busy
    cdef index i, helpers, pieces = min(items, pieces_for(work))
    cdef Block scratch
    if items == 0:
        return 0
    if busy:  # another Python thread has the pool
        scratch = allocate(scratch_bytes)
        with nogil:
            task(job, 0, items, scratch.start)
        return 0
    busy = True
    try:
        prepare(scratch_bytes)
        helpers = min(threads, pieces) - 1
        if work < PIECE:  # too short to be worth letting go of the GIL
            task(job, 0, items, seats[0].scratch)
            return 0
        with nogil:
            if helpers == 0:
                task(job, 0, items, seats[0].scratch)
            else:
                board.task, board.job, board.items, board.pieces = task, job, items, pieces
                board.last_claimed = board.unfinished = pieces
                atomic_set(&board.unclaimed, pieces)
                for i in range(helpers):
                    signal(&seats[i + 1])
                do_pieces(&seats[0])
                await_signal(&seats[0])
    finally:
        busy = False
    return 0


def get_num_threads():
    """How many threads the kernels use."""
    return threads


def set_num_threads(count):
    """Let the kernels use `count` threads (at most 64). Results do not depend on it."""
    global threads
    if operator.index(count) < 1:
        raise RuntimeError(f"set_num_threads expects a positive integer, got {count}")
    threads = min(count, <index>MAX_THREADS) if THREADS else 1


def _forget_workers():
    """A forked child has none of its parent's threads; it starts its own when it needs them."""
    global seated, busy
    seated, busy, board.unclaimed = 0, False, 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)

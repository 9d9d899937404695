# The thread pool. A job is cut into pieces, which the caller and the workers claim from one
# counter. So the caller never waits for a worker that has not started: on a busy machine it
# does the pieces itself. It does wait for a piece that is under way, so a worker that costs more
# in waiting than it saves, as on a slow or busy core, is left out for a while.

from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_release_lock,
    PyThread_start_new_thread,
    PyThread_type_lock,
)
from cpython.time cimport perf_counter_ns
from libc.stdint cimport int64_t

import operator
import os

cdef enum:
    MAX_THREADS = 64
    SPINS = 1000  # yields before an idle thread sleeps: some hundreds of microseconds
    PIECE = 12288  # the least work worth handing over, in elements read and written once
    MOST_CREDIT = 5_000_000  # nanoseconds; so that one stall does not count against a good worker
    REST = 32  # times its debt, so that trying a slow worker again costs about 3%
    LONGEST_REST = 250_000_000  # nanoseconds

cdef struct Seat:  # one thread's place; seat 0 is the caller's
    index signals  # a semaphore: -1 while the thread sleeps on `lock`
    PyThread_type_lock lock
    char* scratch
    char padding[104]  # keeps seats on separate cache lines

cdef struct Board:  # the job in hand
    Task task
    void* job
    index items, pieces, unclaimed, last_claimed, unfinished
    index last_seat, its_items  # who finished the job, and how much of it they did

cdef struct Account:  # a worker's, kept by the caller, in nanoseconds
    int64_t credit, rests_until

cdef Seat seats[MAX_THREADS]
cdef Account accounts[MAX_THREADS]
cdef Board board
cdef index threads = 1, seated = 0, scratch_size = 0  # these and `busy` are guarded by the GIL
cdef bint busy = False
cdef list scratch_blocks = [], job_log = None


cdef void signal(Seat* seat) noexcept nogil:
    if atomic_add(&seat.signals, 1) == 0:
        PyThread_release_lock(seat.lock)


cdef void await_signal(Seat* seat) noexcept nogil:
    cdef int spins = -4000 if seat == &seats[0] else 0
    while atomic_get(&seat.signals) == 0 and spins < SPINS:
        if spins >= 0:  # the caller's wait is often shorter than a yield
            sched_yield()
        spins += 1
    if atomic_add(&seat.signals, -1) < 0:
        PyThread_acquire_lock(seat.lock, WAIT_LOCK)


cdef index do_pieces(Seat* seat) noexcept nogil:
    """Claim pieces until none is left. Returns how many items they had."""
    # The caller works from the front and workers from the back, so that from one kernel to the
    # next the same part of a tensor tends to stay in the same core's cache.
    cdef index start, stop, piece = -1, done = 0
    while atomic_add(&board.unclaimed, -1) >= 0:
        piece = piece + 1 if seat == &seats[0] else atomic_add(&board.last_claimed, -1)
        start = board.items * piece // board.pieces
        stop = board.items * (piece + 1) // board.pieces
        board.task(board.job, start, stop, seat.scratch)
        done += stop - start
        if atomic_add(&board.unfinished, -1) == 0:
            board.last_seat, board.its_items = seat - &seats[0], done
            signal(&seats[0])
            break
    return done


cdef void worker(void* seat) noexcept nogil:
    while True:
        await_signal(<Seat*>seat)
        do_pieces(<Seat*>seat)


cdef void settle(Account* account, int64_t gain, int64_t now) noexcept nogil:
    account.credit = min(account.credit + gain, <int64_t>MOST_CREDIT)
    if account.credit < 0:
        account.rests_until = now + min(-account.credit * REST, <int64_t>LONGEST_REST)
        account.credit = 0


cdef void share_out(Task task, void* job, index items, index pieces, index crew) noexcept nogil:
    """Run a job on the first `crew` seats, but for those that rest."""
    cdef index i, helpers = 0
    cdef int64_t start = perf_counter_ns()
    board.task, board.job, board.items, board.pieces = task, job, items, pieces
    board.last_claimed = board.unfinished = pieces
    atomic_set(&board.unclaimed, pieces)
    for i in range(1, crew):
        if helpers < pieces - 1 and accounts[i].rests_until <= start:
            signal(&seats[i])
            helpers += 1
    cdef index own_items = do_pieces(&seats[0])
    cdef int64_t idle = perf_counter_ns()
    await_signal(&seats[0])
    if board.last_seat == 0 or own_items == 0:
        return
    # The worker that we waited for saved us the time that its items would have taken us.
    cdef int64_t end = perf_counter_ns()
    cdef int64_t saved = <int64_t>(<double>(idle - start) * board.its_items / own_items)
    settle(&accounts[board.last_seat], saved - (end - idle), end)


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
    """Up to eight pieces a thread, so that fast cores can take over from a slow one."""
    if threads == 1:
        return 1
    return threads_for(work) * <index>min(8.0, 1 + work / (threads * 8 * PIECE))


cdef int parallel(Task task, void* job, index items, double work, index scratch_bytes) except -1:
    """Run task over range(items). Its result must not depend on where the range is cut."""
    global busy
    cdef index crew, pieces = min(items, pieces_for(work))
    cdef Block scratch
    if items == 0:
        return 0
    if job_log is not None:
        job_log.append((pieces, work))
    if busy:  # another Python thread has the pool
        scratch = allocate(scratch_bytes)
        with nogil:
            task(job, 0, items, scratch.start)
        return 0
    busy = True
    try:
        prepare(scratch_bytes)
        crew = min(seated, threads)
        if work < PIECE:  # too short to be worth letting go of the GIL
            task(job, 0, items, seats[0].scratch)
            return 0
        with nogil:
            if pieces == 1:
                task(job, 0, items, seats[0].scratch)
            else:
                share_out(task, job, items, pieces, crew)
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


def log_jobs(list log):
    """Append each job's pieces and work to a list, until this is called with None."""
    global job_log
    job_log = log


def _forget_workers():
    """A forked child has none of its parent's threads; it starts its own when it needs them."""
    global seated, busy
    seated, busy, board.unclaimed = 0, False, 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)

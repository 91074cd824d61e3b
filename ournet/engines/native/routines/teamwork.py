"""The generated code with which threads share a program.

A program is its number of phases, then the address of each phase's list of calls for each task. A team counts
its phases as turns, from its first run on. In a turn, a thread takes its own task, then any that nobody has
started, and waits for the rest. So a helper that is late or absent delays the others by one task at most, and
the result does not depend on who ran what.

A helper reads a program only while it holds one of its tasks. Once `lead` returns, the program may be freed.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.jit import as_written
from ournet.engines.native.tuning import SPINS_BEFORE_RESTING, SPINS_BEFORE_STEALING, SPINS_BEFORE_YIELDING

# A team's board is an array of words. Those that different threads write lie in cache lines far apart.
WORK, EXECUTE, GIVE_WAY, TASKS, FLUSHES = range(5)  # three addresses, a count and a flag, which never change
FIRST_TURN, END_TURN, PROGRAM, FIRST_STEP, DISMISSED = range(32, 37)  # what the leader announces
TASK_WORDS = 64  # the size of the above, and then of each task's part
CLAIMED, PATIENCE, FINISHED = 0, 16, 32  # its last turn claimed and finished, and its own thread's wait

X86_FLUSH, ARM_FLUSH = 0x8040, 1 << 24  # the bits of MXCSR and of FPCR that make denormal numbers zero


def lead(code: Code) -> None:
    """The arguments are the board. In place of the step comes the address of each step's program, then 0."""
    board, programs, step = code.arguments, code.step.cast("inttoptr", "ptr"), Variable(code.integer(0))
    with code.repeat(lambda: _word(programs, step.get()).differs(0)):
        first_step, first_turn = step.get(), _word(board, END_TURN)
        program = _word(programs, first_step)
        with code.repeat(lambda: _word(programs, step.get()).equals(program)):
            step.set(step.get() + 1)
        turns = (step.get() - first_step) * program.cast("inttoptr", "ptr").load("i64")
        _announce(board, PROGRAM, program)
        _announce(board, FIRST_STEP, first_step)
        _announce(board, FIRST_TURN, first_turn)
        _announce(board, END_TURN, first_turn + turns)
        code.call(_word(board, WORK, "ptr").name, "void", board, code.integer(0))


def follow(code: Code) -> None:
    """Help with what is announced, until nothing has been for a while. The step is the thread's number."""
    board, seen, spins = code.arguments, Variable(code.integer(0)), Variable(code.integer(0))
    with code.repeat(lambda: (spins.get() < SPINS_BEFORE_RESTING) & _shared(board, DISMISSED).equals(0)):
        _wait(board, spins)
        end = _shared(board, END_TURN)
        with code.when(end > seen.get()):
            code.call(_word(board, WORK, "ptr").name, "void", board, code.step)
            seen.set(end)
            spins.set(code.integer(0))


def work(code: Code) -> None:
    """Take part in the announced turns. The step is the thread's number."""
    board, thread = code.arguments, code.step
    tasks, end = _word(board, TASKS), _shared(board, END_TURN)
    turn = Variable(_shared(board, FIRST_TURN))
    with _denormals_flushed(code, _word(board, FLUSHES)), code.repeat(lambda: turn.get() < end):
        with code.loop(tasks) as distance:
            task = thread + distance
            _offer_to_run(board, thread, (task < tasks).select(task, task - tasks), turn.get())
        with code.loop(tasks) as task:
            spins = Variable(code.integer(0))
            with code.repeat(lambda: _shared(_part(board, task), FINISHED) <= turn.get()):
                _wait(board, spins)
        turn.set(turn.get() + 1)


def _offer_to_run(board: Value, thread: Value, task: Value, turn: Value) -> None:
    code, flags, is_own = board.code, _part(board, task), task.equals(thread)
    patience = _part(board, thread).at(PATIENCE, "i64")
    # Its own thread has the task's data in cache: give it a moment, unless it was absent last time.
    spins = Variable(is_own.select(0, patience.load("i64")))
    with code.repeat(lambda: (spins.get() > 0) & (_shared(flags, FINISHED) <= turn)):
        spins.set(spins.get() - 1)
        _pause(code)
    patience.store(is_own.select(patience.load("i64"), SPINS_BEFORE_STEALING))
    with code.when(spins.get().equals(0)), code.when(_shared(flags, CLAIMED) <= turn):
        claim = f"cmpxchg {flags.at(CLAIMED, 'i64')}, {turn}, {turn + 1} acq_rel acquire"
        with code.when(code.emit("i1", f"extractvalue {code.emit('{i64, i1}', claim)}, 1")):
            program, elapsed = _word(board, PROGRAM, "ptr"), turn - _word(board, FIRST_TURN)
            phases = program.load("i64")
            steps = elapsed / phases
            calls = _word(program, (elapsed - steps * phases) * _word(board, TASKS) + task + 1, "ptr")
            code.call(_word(board, EXECUTE, "ptr").name, "void", calls, _word(board, FIRST_STEP) + steps)
            _announce(flags, FINISHED, turn + 1)
            patience.store(is_own.select(patience.load("i64"), 0))


def execute(code: Code) -> None:
    """The arguments are a list of calls: each routine's address, argument count and arguments; then 0."""
    cursor = Variable(code.arguments)
    with code.repeat(lambda: cursor.get().load("i64").differs(0)):
        call = cursor.get()
        arguments = call.at(2, "i64")
        cursor.set(arguments.at(call.at(1, "i64").load("i64"), "i64"))
        code.call(call.load("ptr").name, "void", arguments, code.step)


def _part(board: Value, task: Value) -> Value:
    return board.at((task + 1) * TASK_WORDS, "i64")


def _word(words: Value, index: Value | int, type: str = "i64") -> Value:
    return words.at(index, "i64").load(type)


def _shared(words: Value, index: int) -> Value:
    return words.code.emit("i64", f"load atomic i64, {words.at(index, 'i64')} acquire, align 8")


def _announce(words: Value, index: int, value: Value) -> None:
    words.code.line(f"store atomic {value}, {words.at(index, 'i64')} release, align 8")


def _wait(board: Value, spins: Variable) -> None:
    spins.set(spins.get() + 1)
    _pause(board.code)
    with board.code.when(spins.get() > SPINS_BEFORE_YIELDING):
        board.code.call(_word(board, GIVE_WAY, "ptr").name, "i32")


def _pause(code: Code) -> None:
    if code.target.cpu.is_x86:
        code.intrinsic("x86.sse2.pause", "void")
    elif code.target.cpu.is_arm:
        code.intrinsic("aarch64.isb", "void", code.constant("i32", 15))  # `yield` does not wait on most cores


@contextmanager
def _denormals_flushed(code: Code, flushes: Value) -> Iterator[None]:
    """Many CPUs are slow on denormals, and the padding of rows may hold any value."""
    if code.target.cpu.is_x86:
        saved, changed = code.allocate("i32"), code.allocate("i32")
        code.intrinsic("x86.sse.stmxcsr", "void", saved)
        changed.store(saved.load("i32") | flushes.cast("trunc", "i32") * X86_FLUSH)
        code.intrinsic("x86.sse.ldmxcsr", "void", changed)
        yield
        code.intrinsic("x86.sse.ldmxcsr", "void", saved)
    elif code.target.cpu.is_arm:
        control = code.intrinsic("aarch64.get.fpcr", "i64")
        code.intrinsic("aarch64.set.fpcr", "void", control | flushes * ARM_FLUSH)
        yield
        code.intrinsic("aarch64.set.fpcr", "void", control)
    else:
        yield


RUNTIME = [(as_written, lead), (as_written, follow), (as_written, work), (execute,)]

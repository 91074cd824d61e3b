"""The numbers that were chosen by measuring, each with its reason. They change results only by rounding."""

import math

# Threads
# Each thread shrinks the others' share but adds to the cost of meeting, so their best number grows with the
# square root of a step's arithmetic, as the NumPy engine's estimate has it.
MEETING_SECONDS = 2.5e-5
EXCHANGE_SECONDS = 1e-9  # for each value that passes between threads
MOST_THREADS = 16
MIN_SHARD_ROWS = 4  # of a batch; fewer would leave a product's tiles mostly empty
MIN_SHARED_ROWS = 32  # an array of weights with fewer rows is not worth cutting up
REPEATED_VALUES = 1024  # each thread computes so few for itself sooner than it waits for another to
# For a small network, two threads that each update their own weights exchange the fewest cache lines.
REPLICATED_BYTES, REPLICATED_BATCH = 2**18, 32
FETCH_SPACING = 32  # multiplications of a vector, for each of those lines that a product fetches meanwhile
REPLICATED_EAGERNESS = 1.4  # that hides part of the exchange, so the second thread pays this much sooner
# However few the rows, the weights must be read. Threads can share that if a matrix is large enough.
READING_SECONDS, SHARED_MATRIX_BYTES = 2e-10, 2**19  # for each byte
# Waking helpers pays for a long run, by the NumPy engine's estimate, or for one that closely follows another.
LONG_SECONDS, CLOSE_SECONDS = 1e-3, 5e-4
RESTING_SECONDS = 1  # before a helper's thread ends
SPINS_BEFORE_STEALING = 100  # a task's own thread has its data in cache, so give it a moment
SPINS_BEFORE_YIELDING = 1000  # by then the thread that is awaited probably needs this core
SPINS_BEFORE_RESTING = 3000  # about a millisecond, on an idle core

# Sharing out products
# Threads share out a matrix's rows, not the batch's, if it has this many values, and more than the batch's
# input and output together. Each part of it then stays in one core's cache.
LARGE_MATRIX = 2**14
# That costs barriers, and a product of a transpose costs a transposition. A matrix that meets this many
# products, as in a loop over time, is not shared out, and is transposed once for all of them.
MANY_USES = 4
PARTIAL_RATIO = 1.5  # threads sum a gradient over their own rows if its factors are this many times larger

# Blocks of rows
BLOCK_BYTES = 2**18  # of scratch values, inside a second-level cache
GRADIENT_BLOCK_BYTES = 2**15  # of a large matrix's gradient, which is used at once, from a first-level cache
MIN_PRODUCT_ROWS = 8  # a whole tile, for products that get one row from each image or sequence
# Each block goes once through its products' other factors. The farther off those lie, by their total bytes,
# the more rows a block needs.
ROWS_FOR_FACTORS = ((2**15, 16), (2**19, 96), (2**21, 192), (math.inf, 384))
MAIN_SHARE = 0.4  # of the busiest kind of product's work, for another kind to have a say in that
MAX_PASS_OPERATIONS = 256  # LLVM's time grows much faster than the length of a loop's body

# Within a product
STRIP_BYTES = 32 * 1024  # of the right factor, which stays in a first-level cache
# A strip whose rows lie so far apart is copied, if enough rows use it.
FAR_BYTES, ROWS_TO_REPAY_COPY = 2048, 32
ROWS_TO_REPAY_TRANSPOSING = 4
# One row has its own routine: from this depth and width to skip zeros, and where a tile has too few sums.
SKIPPING_SIZE, THIN_VECTORS, THIN_DEPTH = 96, 2, 24
LARGE_BYTES = 2**19  # a larger factor is unlikely to be in cache, so its strips are fetched ahead

# Skipping the left factor's zeros. Costs are in multiplications of a vector.
RECTIFIED_DENSITY = 0.5  # after a ReLU, and in the deltas that pass one
WALK_LOADS, WALK_COST = 2, 24  # for each value beside its row of the strip, and for each row and strip
SPARSE_STRIP_BYTES = 40 * 1024  # longer, to spread that cost: the result's rows need little room beside it

# Compiling
# LLVM optimises a routine that has this share of a step's work. Without that, a fused pass runs up to a fifth
# slower, and a product takes twice as long.
OPTIMISED_PASS_SHARE, OPTIMISED_SHARE = 0.015, 0.002
PASS_COST, LONG_COST = 6, 20  # of a pass's loads and stores, and of a function like exp, in plain operations

# Sparse input
MAX_DENSITY = 0.3  # beyond it, finding the values costs more than skipping the zeros saves
SPARSE_INPUT_DENSITY = MAX_DENSITY / 2  # what its products reckon with
MIN_SPARSE_WIDTH, MIN_SPARSE_OUTPUTS, MIN_SPARSE_BATCH = 64, 32, 64  # likewise below these

# Products beside a lookup change their order if the table is this small, beside the batch and in itself.
INDICES_PER_TABLE_ROW, SMALL_TABLE_ROWS = 4, 256

# Predicting
# Threads meet after each step, so quick rows get longer ones. Shorter ones compile faster.
MAX_STEP_ROWS, LONG_STEP_SECONDS, MIN_STEP_ROWS = 8192, 4e-3, 32
PREDICTING_EAGERNESS = 2.5  # threads meet once and exchange nothing, so they pay this much sooner
MANY_CALLS = 2000  # a model with more, such as a long sequence's, is compiled for fewer sizes of batch
STAGED_VALUES = 2**15  # copying up to this many costs less than telling the code where they lie

# Memory
ROOM_BYTES = max(STRIP_BYTES, SPARSE_STRIP_BYTES)  # at least a vector's length of the widest panel's rows
GAP_BYTES = 2**14  # the CPU's prefetcher runs past a buffer's end, and would take another thread's lines
SLAB_BYTES = 2**22  # from this size, NumPy asks the system for huge pages


def choose_tasks(
    threads: int | None, cores: int, arithmetic_seconds: float, exchanged_values: int = 0
) -> int:
    useful = int((arithmetic_seconds / (MEETING_SECONDS + exchanged_values * EXCHANGE_SECONDS)) ** 0.5)
    return threads or max(min(cores, useful, MOST_THREADS), 1)

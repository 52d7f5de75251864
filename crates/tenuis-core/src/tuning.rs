//! The sizes at which CPU kernels change their strategy or cut their work.
//!
//! A cut can decide the order of a sum, and a threshold can choose between kernels that round
//! differently. So changing a value here may change the last bits of results, except for prefetch
//! distances, waits and the section on memory. For that reason all are constants: none depends on
//! the number of threads or on the caches of the machine at hand, and none makes two machines
//! differ. The cache sizes are nominal ones, which current processors meet or exceed.
//!
//! Shapes of register tiles, limits of formats and the bounds that keep [sums](crate::sum) accurate
//! are not tuning, and stand with their code.

use std::time::Duration;

// Nominal caches.

/// The bytes that memory hands to a cache at once.
pub const CACHE_LINE: usize = 64;

/// One core's first-level data cache.
pub const L1_BYTES: usize = 32 << 10;

/// One core's second-level cache.
pub const L2_BYTES: usize = 512 << 10;

/// The last-level cache, which the cores share.
pub const L3_BYTES: usize = 32 << 20;

// Threads. The unit of cost is one addition of elements in memory.

/// The cost of one task: some microseconds, which is well above that of handing it to a thread.
pub const TASK_COST: usize = 1 << 16;

/// So many tasks balance the load. Beyond that they grow, since each starts with a cold prefetcher.
pub const ENOUGH_TASKS: usize = 64;

/// How long an idle helper waits for more work: about the time to put it to sleep and wake it.
pub const HELPER_WAIT: Duration = Duration::from_micros(100);

/// How often a caller polls for its helpers before it sleeps. They have at most one task left each.
pub const JOIN_SPINS: usize = 8192;

/// The cost of a function that needs a polynomial, such as `exp`.
pub const TRANSCENDENTAL_COST: usize = 4;

/// The cost of one term of a binary cross-entropy, which takes an exponential and a logarithm.
pub const LOGISTIC_LOSS_COST: usize = 2 * TRANSCENDENTAL_COST;

/// A guess at the cost of a user's closure.
pub const CLOSURE_COST: usize = 4;

/// The cost of reaching a row at a random place.
pub const RANDOM_ACCESS_COST: usize = 4;

/// The cost of sorting or searching, for each element.
pub const SORT_COST: usize = 32;

/// The cost of intersecting two short sparse lanes.
pub const SPARSE_DOT_COST: usize = 64;

/// So many multiply-adds in registers cost as much as one addition in memory.
pub const PRODUCTS_PER_ADDITION: usize = 16;

// Memory.

/// Buffers of this size and more are pooled, since fresh ones would cost a fault for each page.
pub const SMALLEST_POOLED_BYTES: usize = 64 << 10;

// Prefetching. A distance covers the latency of memory at the speed of its loop.

/// How many rows ahead a gather or a scatter prefetches.
pub const PREFETCH_ROWS: usize = 8;

/// How far ahead a fused chain prefetches an input that is not in the cache.
pub const CHAIN_PREFETCH_ELEMENTS: usize = 1024;

/// How far ahead a sparse product prefetches indices and values.
pub const SPARSE_PREFETCH_ENTRIES: usize = 256;

/// The same for a stencil, which reads no indices and so moves faster.
pub const STENCIL_PREFETCH_ENTRIES: usize = 1024;

/// The same for the values of a semi-structured matrix.
pub const SEMI_PREFETCH_BYTES: usize = 2048;

// Elementwise operations and copies.

/// The elements of a tile. An `f32` input and its output fill the first-level cache.
pub const MAP_TILE: usize = L1_BYTES / 8;

/// From this size on, a formula repays the planning that runs it in one pass.
pub const DEFERRED_ELEMENTS: usize = 1 << 15;

/// A contiguous line of this many elements repays a call of the loop. Shorter ones are gathered.
pub const MAP_LONG_LINE: usize = 128;

/// Lines go in parts of this size if an operand is copied aside to be overwritten, or is one value
/// repeated. The copies then stay in the first-level cache, and the loads of one part overlap the
/// stores of the last.
pub const MAP_PART_BYTES: usize = L1_BYTES / 8;

/// A tile's lengths along a transposed input's contiguous axis and across it: a cache line of
/// `f32` from that input, and runs in the other operands that are long enough for the prefetcher.
pub const TRANSPOSED_TILE: (usize, usize) = (16, 4096);

/// Where the other axes are short, the first of those lengths grows to this, for longer reads.
pub const TRANSPOSED_LONGEST_RUN: usize = 256;

/// A tiny broadcast is written out on the stack up to this size, which is quicker than tiling it.
pub const REPEATED_ROW_BYTES: usize = 4 * CACHE_LINE;

/// Rows shorter than this are copied column by column, which makes the inner loop the long one.
pub const SHORT_ROW: usize = 8;

/// The bytes of one task of a plain copy.
pub const COPY_TASK_BYTES: usize = 4 * TASK_COST;

/// Arrays are joined side by side in blocks of at least so many rows, which repays turning to each.
pub const JOINED_ROWS: usize = 16;

/// A fused chain's blocks grow by this much for each of its kernels, as each is called once for
/// every block.
pub const CHAIN_BYTES_PER_CALL: usize = 512;

/// The least and the most bytes of such a block. All of a chain's blocks share the first-level
/// cache.
pub const CHAIN_BLOCK_BYTES: (usize, usize) = (L1_BYTES / 32, L1_BYTES / 16);

/// Inputs that come from memory get longer blocks, whose loads overlap better.
pub const CHAIN_UNCACHED_BLOCK_BYTES: usize = L1_BYTES / 8;

/// An input of this size is not expected in the cache.
pub const CHAIN_UNCACHED_BYTES: usize = L2_BYTES;

// Reductions, scans and sorting.

/// How many values a partial result takes in before it joins the tree. More would lose accuracy,
/// and fewer would cost stores.
pub const REDUCE_DEPTH: usize = 128;

/// Rows of fewer elements than this do not fill an unrolled loop over the widest vectors.
pub const NARROW_ROW: usize = 32;

/// How many columns are reduced or scanned together, so that their totals stay in the first-level
/// cache.
pub const COLUMN_STRIPE: usize = L1_BYTES / 8;

/// How many halves are widened at a time. As `f32` they take half of the first-level cache.
pub const WIDENED_HALVES: usize = L1_BYTES / 8;

/// A strided view is copied and reduced so many elements at a time, within the second-level cache.
pub const REDUCE_SLAB: usize = L2_BYTES / 8;

/// A longer running sum is shared among tasks in blocks of this length.
pub const SCAN_BLOCK: usize = TASK_COST;

/// A longer run is searched for its extreme in blocks of this length, so that it is read only once.
pub const ARG_LONG_RUN: usize = L1_BYTES / 8;

/// The fewest columns that a task searches together, since shorter reads are slower.
pub const ARG_STRIPE: usize = 256;

/// Short rows go through the exponential together, so many elements at a time, within the first-
/// level cache.
pub const SOFTMAX_BATCH: usize = L1_BYTES / 16;

/// A variance reads a contiguous lane in blocks of this length, which its second pass finds in the
/// cache.
pub const MOMENT_ROW_BLOCK: usize = L1_BYTES / 8;

/// The same for any other lane. As many lanes are taken together, within the second-level cache.
pub const MOMENT_COLUMN_BLOCK: usize = 256;

/// Rows of this size take longer to add than their index takes to skip, so each thread can scan all
/// indices.
pub const SCATTER_WIDE_ROW_BYTES: usize = CACHE_LINE;

/// A scatter picks out its own rows among so many indices at a time.
pub const SCATTER_BATCH: usize = 512;

/// So many keys are one task of a quicksort.
pub const QUICKSORT_TASK: usize = 1 << 12;

/// So many binary searches take their steps together, which keeps enough loads under way.
pub const SEARCHES_AT_ONCE: usize = 64;

/// More bits to a pass would scatter to more lines than the nearest caches hold.
pub const RADIX_DIGIT_BITS: u32 = 11;

/// `top_k` of a long row first finds the best of each block of this length.
pub const TOP_K_BLOCK: usize = 64;

// Dense products.

/// A large product is cut into this many tasks, to balance the load.
pub const MATMUL_TASKS: usize = 32;

/// So many for each thread are enough where each task packs its right factor or reads it from memory.
pub const MATMUL_TASKS_PER_THREAD: usize = 4;

/// The cost of setting out on one product of a batch.
pub const MATMUL_CALL_COST: usize = 32;

/// The most rows of a tile of the result, and the most bytes of each: about the second-level cache.
/// The rows are a multiple of the register tile's.
pub const MATMUL_TILE: (usize, usize) = (528, 1024);

/// The longest slice of the inner axis if the left factor is packed too. Its copy then fits the
/// second-level cache.
pub const MATMUL_PACKED_DEPTH: usize = 240;

/// The same if the left factor is read down its columns, where it lies. Each term is then a cache
/// line of its own.
pub const MATMUL_TRANSPOSED_DEPTH: usize = 128;

/// Rows that lie further apart crowd into a few sets of the cache, and are packed.
pub const MATMUL_LONG_STRIDE_BYTES: usize = 1024;

/// With up to two register tiles of rows, the right factor is read too seldom to repay packing.
pub const MATMUL_FEW_ROWS: usize = 12;

/// Distant rows that are not packed are read so many at a time, which the prefetcher can follow.
pub const MATMUL_STREAMS: usize = 16;

/// If the result is small, tasks share the inner axis. Pieces of this length repay adding up their
/// results.
pub const MATMUL_INNER_PIECE: usize = 1024;

/// A result of up to so many elements has too few tiles to share, so those pieces may be shorter.
pub const MATMUL_TINY_RESULT: usize = 64 * 64;

/// The most rows of a task whose right factor is packed already: three register tiles, so that
/// small batches spread too.
pub const PREPACKED_TASK_ROWS: usize = 18;

/// Beside a factor with at most so many rows or columns, widening the other one whole would cost
/// more than the product.
pub const HALF_THIN_SIDE: usize = 32;

/// That other factor is widened slab by slab from this many elements on, as it would crowd the
/// cache.
pub const HALF_LARGE_FACTOR: usize = L2_BYTES / 8;

/// The elements of such a slab, which fill the first-level cache as `f32`.
pub const HALF_SLAB: usize = L1_BYTES / 4;

/// The rows of a slab that is cut across the inner axis. Few rows make long reads.
pub const HALF_SLAB_ROWS: usize = 8;

/// The rows and columns of a task of the `bf16` kernel: 16 register tiles by 4, which reuse each
/// other's operands in the cache.
pub const BF16_TILE: (usize, usize) = (96, 256);

/// Fewer rows do not repay packing the right factor, and fewer columns leave the vectors empty.
pub const BF16_SMALLEST: (usize, usize) = (32, 8);

/// With a longer inner axis, a panel and a task's rows would fall out of the cache.
pub const BF16_LONGEST_INNER: usize = 1 << 14;

// Convolution and pooling.

/// The least and the most outputs of a tile. Within these, the tile of all channels of a group takes
/// [`CONVOLUTION_RESULT_BYTES`].
pub const CONVOLUTION_TILE: (usize, usize) = (448, 2048);

/// A tile's results are added to for each slice of the channels, so they stay in the cache.
pub const CONVOLUTION_RESULT_BYTES: usize = L2_BYTES / 4;

/// The patches of one such slice.
pub const CONVOLUTION_PATCH_BYTES: usize = L2_BYTES / 2;

/// The terms that are summed in registers. A panel of their runs fills the first-level cache.
pub const CONVOLUTION_DEPTH: usize = 128;

/// The most output channels that are taken together: a multiple of the register tile's rows.
pub const CONVOLUTION_BAND: usize = 132;

/// So many output channels repay the copy that it takes to put several small images in one tile.
pub const CONVOLUTION_JOIN_FROM_CHANNELS: usize = 8;

/// A longer line of outputs fills a tile alone.
pub const CONVOLUTION_LONG_ROW: usize = CONVOLUTION_TILE.0 / 2;

/// With fewer tasks than this, each is cut further.
pub const CONVOLUTION_TASKS: usize = 16;

/// The outputs of a tile for the weights' gradient. They repay adding up the lanes of each sum.
pub const CONVOLUTION_DOT_LEN: usize = 1024;

// Sparse products.

/// A pattern with this many entries is inspected for structure. Smaller ones stay in the cache
/// anyway.
pub const SPMV_INSPECT_FROM: usize = 1 << 18;

/// The frequent elements of a vector this long are moved together. A shorter one stays in the cache
/// whole.
pub const SPMV_REORDER_FROM: usize = L2_BYTES / 8;

/// So much of the result is finished at a time, so that it stays in the first-level cache
/// meanwhile.
pub const SPMM_PART_BYTES: usize = L1_BYTES / 2;

/// A row of a packed panel of the dense factor: whole cache lines, and few, so that many rows fit.
pub const SPMM_PANEL_ROW_BYTES: usize = 2 * CACHE_LINE;

/// A panel is read at random, so it must fit the second-level cache.
pub const SPMM_PANEL_BYTES: usize = L2_BYTES;

/// How often each row of a panel must be read to repay packing it.
pub const SPMM_PANEL_REUSE: usize = 16;

/// From this many terms on, grouping them by target and summing in parallel beats scattering
/// them.
pub const TRANSPOSE_FROM_TERMS: usize = 1 << 19;

/// Up to this many terms of a row are quicker to sort than to add up in a dense workspace.
pub const SPGEMM_FEW_TERMS: usize = 64;

/// Sorting a term of a long row costs as much as clearing this many places of that workspace.
pub const SPGEMM_PLACES_PER_TERM: usize = 16;

/// Ranking by counting takes the square of a row's terms, so longer rows are sorted by radix.
pub const SPGEMM_MOST_RANKED: usize = 256;

/// A semi-structured product takes up to this many columns one by one, which beats a panel that is
/// mostly empty.
pub const SEMI_FEW_COLUMNS: usize = 16;

/// The best terms of so many columns stay in the first-level cache while a lane's entries go by.
pub const EXTREMES_STRIP: usize = 256;

/// Without a kernel, `aggregate` writes out at least so many terms at a time, which bounds memory
/// and repays the calls.
pub const EXTREMES_TERMS_AT_ONCE: usize = 1 << 16;

/// The same for a masked product.
pub const SAMPLED_TERMS_AT_ONCE: usize = 1 << 18;

// Building and slicing sparse arrays.

/// Distinct indices are found by a bitmap from this many on. Below that, sorting is quicker.
pub const BITMAP_FROM_ENTRIES: usize = 1 << 13;

/// How many entries one task sorts into buckets.
pub const BUCKET_CHUNK: usize = TASK_COST;

/// The entries that a bucket should have, so that it and its sorted copy fit the second-level
/// cache.
pub const BUCKET_ENTRIES: usize = L2_BYTES / 32;

/// Each bucket keeps a cache line open while it is filled, so many more would thrash the first-
/// level cache.
pub const MOST_BUCKETS: usize = 2 * L1_BYTES / CACHE_LINE;

/// So many elements are searched at a time, so that their non-zeros stay in the first-level cache.
pub const FROM_DENSE_PIECE: usize = L1_BYTES / 16;

/// Up to this share of an axis, searching for each chosen position beats filtering all entries.
pub const SEARCHED_SHARE: f64 = 0.25;

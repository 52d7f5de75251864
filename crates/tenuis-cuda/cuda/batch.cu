// The two products of a small sparse batch, each in one launch.
//
// At this size a launch costs more than the work, and that matters more than the balance which
// segments.cu keeps. A team has a member for each column, or pack of columns, of a slab of `dense`.

#include "fold.cuh"

// A block has so many teams or more, so no thread's sum grows longer than `kLongestRun`.
constexpr int kWidestTeam = 16;

struct SmallBatch {
  Array ids;
  i64 entries;
  Array offsets;  // of the bags; if null, each has `bag_len` entries
  i64 bags;
  Divisor bag_len;
  Array weights;  // if null, 1
  Array dense;
  i64 width;
  i32 team;
  Array out;
  // For `sum_by_id`, whose `ids` are sorted:
  Array order;     // which entry each is
  Array distinct;  // the id of each row of `out`
  i64* count;      // of those rows

  __device__ int own_team() const { return thread_in_block() / team; }
  __device__ int teams() const { return kBlockSize / team; }
  __device__ i64 id(i64 i) const { return load<AnyIndex>(ids, i); }

  // Offsets that are out of range give nonsense, but never reach other memory.
  __device__ i64 offset(i64 bag) const {
    return min(max(load<AnyIndex>(offsets, bag), i64{0}), entries);
  }

  // Calls `work(column)` for each slab. The column may be past the end.
  template <int N, class Work>
  __device__ void for_each_slab(Work work) const {
    const int member = thread_in_block() & (team - 1);
    for (i64 slab = 0; slab < width; slab += team * N) work(slab + member * N);
  }

  template <class Kind, int N>
  __device__ auto weighted(i64 entry, i64 row, i64 column) const {
    auto terms = load_pack<Kind, N>(dense, row * width + column);
    const Wide<Kind> weight = weights.data ? load<Kind>(weights, entry) : 1;
    unrolled<N>([&](int k) { terms[k] *= weight; });
    return terms;
  }

  // All the block's teams add up `term(i)` for i in start..end. Every thread must call.
  template <class Term>
  __device__ auto sum_in_block(i64 start, i64 end, i64 column, Term term) const {
    using Row = decltype(term(start));
    const auto plus = [](Row a, Row b) { return combine(ReduceOp::Sum, a, b); };
    Row sum = {};
    for_each_loaded<4>(start + own_team(), column < width ? end : 0, teams(), term,
                       [&](i64, Row row) { sum = plus(sum, row); });
    return scan_in_block<kWidestTeam>(sum, Row{}, plus, team).total;
  }

  template <class Kind, int N>
  __device__ void write(i64 row, i64 column, Pack<Wide<Kind>, N> sum) const {
    pack_at<N>(static_cast<Kind*>(out.data) + row * width + column) = convert_pack<Kind>(sum);
  }

  // A block takes a bag, and adds up its ids' rows.
  template <class Kind, int N>
  __device__ void sum_by_bag() const {
    const i64 bag = blockIdx.x;
    for_each_slab<N>([&](i64 column) {
      const auto sum = sum_in_block(offset(bag), offset(bag + 1), column, [&](i64 entry) {
        return weighted<Kind, N>(entry, id(entry), column);
      });
      if (own_team() == 0 && column < width) write<Kind>(bag, column, sum);
    });
  }

  __device__ bool starts_a_run(i64 i) const {
    return i < entries && (i == 0 || id(i) != id(i - 1));
  }

  __device__ i64 bag_of(i64 entry) const {
    if (!offsets.data) return bag_len.divide(entry).quotient;
    return partition_point(bags - 1, [&](i64 bag) { return offset(bag + 1) <= entry; });
  }

  // Each team takes one of the sorted entries. A block finishes the runs of equal ids that start in
  // it, and all its teams share what the last one has beyond.
  template <class Kind, int N>
  __device__ void sum_by_id() const {
    using Row = Pack<Wide<Kind>, N>;
    __shared__ Row staged[kBlockSize];
    __shared__ bool starts[kBlockSize];
    const auto plus = [](int a, int b) { return a + b; };
    const i64 first = i64{blockIdx.x} * teams(), own = first + own_team();
    const int len = min(entries - first, i64{teams()});
    const bool is_start = starts_a_run(own), leads = (thread_in_block() & (team - 1)) == 0;
    if (leads) starts[own_team()] = is_start;

    // Counting the earlier runs again in each block takes less time than a launch that scans.
    int earlier = 0;
    for_each_loaded<8>(
        thread_in_block(), first, kBlockSize, [&](i64 i) { return starts_a_run(i); },
        [&](i64, bool yes) { earlier += yes; });
    earlier = fold_in_team(earlier, kBlockSize, plus);
    const auto runs = scan_in_block<kWidestTeam>(int{is_start}, 0, plus, team);
    const i64 row = earlier + runs.before, next = first + len;
    if (is_start && leads) store<AnyIndex>(distinct, row, id(own));
    if (next == entries && thread_in_block() == 0) *count = earlier + runs.total;
    if (runs.total == 0) return;

    const i64 last_id = id(next - 1);
    const bool goes_on = next < entries && id(next) == last_id;
    const i64 end = goes_on ? partition_point(entries, [&](i64 i) { return id(i) <= last_id; }) : 0;
    for_each_slab<N>([&](i64 column) {
      const auto term = [&](i64 i) {
        const i64 entry = load<AnyIndex>(order, i);
        return weighted<Kind, N>(entry, bag_of(entry), column);
      };
      if (own < entries && column < width) staged[thread_in_block()] = term(own);
      const Row beyond = goes_on ? sum_in_block(next, end, column, term) : Row{};
      __syncthreads();
      if (is_start && column < width) {
        Row sum = staged[thread_in_block()];
        int k = 1;
        for (; own_team() + k < len && !starts[own_team() + k]; ++k) {
          sum = combine(ReduceOp::Sum, sum, staged[thread_in_block() + k * team]);
        }
        write<Kind>(row, column, own_team() + k < len ? sum : combine(ReduceOp::Sum, sum, beyond));
      }
      __syncthreads();  // the next slab is staged in the same place
    });
  }
};

// With no count of blocks given, the compiler aims for so many that it spills.
#define SMALL_BATCH(name, Kind)                                                            \
  LEAN_KERNEL(3, SmallBatch, by_bag_general_##name, sum_by_bag<Kind, 1>)                   \
  LEAN_KERNEL(3, SmallBatch, by_bag_packed_##name, sum_by_bag<Kind, kStoredPackLen<Kind>>) \
  LEAN_KERNEL(3, SmallBatch, by_id_general_##name, sum_by_id<Kind, 1>)                     \
  LEAN_KERNEL(3, SmallBatch, by_id_packed_##name, sum_by_id<Kind, kStoredPackLen<Kind>>)
FOR_EACH_FLOAT(SMALL_BATCH)

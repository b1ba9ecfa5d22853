// The product of two matrices that are never stored, but read through index maps.
//
// Each operand is split into its first 11 bits and the rest, and a b = a_high b_high + (a_rest b +
// a_high b_rest). The tensor cores take the first product in tf32. The two others are so small that
// bf16 will do, which takes both in one step. That comes near the accuracy of f32 arithmetic.

// Threads in a block. Several small blocks keep a multiprocessor busy while one is at its barrier.
constexpr int BLOCK = 128;
// Depth that a block multiplies between two barriers.
constexpr int SLICE = 16;
// Slices in shared memory, of which all but one are on their way.
constexpr int STAGES = 4;
// Tensor cores truncate their sums, so each segment starts from zero and is added with rounding.
// Blocks share the depth in whole segments, which is why sharing need not change the result.
constexpr int SLICES_PER_SEGMENT = 8;

// An element's address is the sum of its row's and its column's places.
struct Place {
    unsigned offset;
    int y, x;
};
constexpr int OUTSIDE = -(1 << 29);

// Indices that run through `count` items of [outer][y][x], with a step in memory for each axis.
struct Axes {
    int count;
    Divider inner, middle;
    unsigned start, steps[3];

    __device__ __forceinline__ Place split(int index, int (&at)[3]) const {
        int rest = inner.quotient(index);
        at[2] = index - rest * inner.divisor, at[0] = middle.quotient(rest), at[1] = rest - at[0] * middle.divisor;
        return {start + at[0] * steps[0] + at[1] * steps[1] + at[2] * steps[2], index < count ? 0 : OUTSIDE, 0};
    }
    __device__ __forceinline__ Place operator()(int index) const {
        int at[3];
        return split(index, at);
    }
};

// The corners of a window, over [sample][y][x].
struct Corners {
    Axes axes;
    int top, left, stride;

    __device__ __forceinline__ Place operator()(int index) const {
        int at[3];
        Place place = axes.split(index, at);
        return {place.offset, place.y + top + at[1] * stride, left + at[2] * stride};
    }
};

// The values under a window, over [y][x][channel].
struct Taps {
    Axes axes;
    int dilation;

    __device__ __forceinline__ Place operator()(int index) const {
        int at[3];
        Place place = axes.split(index, at);
        return {place.offset, place.y + at[0] * dilation, at[1] * dilation};
    }
};

struct Evenly {
    int count;
    unsigned step;

    __device__ __forceinline__ Place operator()(int index) const { return {index * step, index < count ? 0 : OUTSIDE, 0}; }
};

// A matrix that is never stored. Its lines are the result's rows or columns. Neighbours in memory
// are neighbours in depth if DEEP, and otherwise on neighbouring lines.
template <bool DEEP, class Lines, class Depths> struct Operand {
    static constexpr bool deep = DEEP;
    const float *values;
    Lines line;
    Depths depth;
    unsigned height, width;
    // Whether every four neighbours are aligned, and present or absent together.
    bool by_fours;

    template <int FLOATS> __device__ __forceinline__ void fetch(float *to, Place a, Place b) const {
        bool present = (unsigned)(a.y + b.y) < height && (unsigned)(a.x + b.x) < width;
        start_copy<FLOATS>(to, values + (present ? a.offset + b.offset : 0), present);
    }
};

__device__ bool aligned(const float *values, int channels) { return (size_t)values % 16 == 0 && channels % 4 == 0; }

// The first of a thread's four lines, among its warp's 32. The tensor cores expect other lines and
// depths, but any order will do that both operands and the result agree on.
__device__ __forceinline__ int own_lines() { return threadIdx.x / 4 % 2 * 16 + threadIdx.x % WARP / 8 * 4; }

// A thread's four lines at four depths, as the first 11 bits and as pairs for the small products.
struct Fragment {
    float high[4][4], pairs[4][4];
};

// A slice of LINES lines in shared memory, in groups of four values, shuffled against bank conflicts.
// The groups that a thread fetches all start at one depth, so it finds that place only once.
template <class Source, int LINES> struct Slice {
    static constexpr int GROUPS = LINES * SLICE / 4 / BLOCK, ABREAST = BLOCK / SLICE;
    const Source &source;
    int first_line;
    Place lines[GROUPS];

    __device__ static int place(int line, int depth) {
        return Source::deep ? (line ^ (line >> 4 & 1)) * SLICE + depth : depth * LINES + (line ^ (depth & 12));
    }
    __device__ static int line_of(int group) {
        return Source::deep ? (threadIdx.x + group * BLOCK) / 4 : (threadIdx.x % ABREAST + group * ABREAST) * 4;
    }

    __device__ Slice(const Source &source, int first_line) : source(source), first_line(first_line) {
#pragma unroll
        for (int group = 0; group < GROUPS; ++group) lines[group] = source.line(first_line + line_of(group));
    }

    __device__ __forceinline__ void fetch(float *shared, int first_depth) const {
        int depth = Source::deep ? threadIdx.x % 4 * 4 : threadIdx.x / ABREAST;
        if (source.by_fours) {
            Place at = source.depth(first_depth + depth);
#pragma unroll
            for (int group = 0; group < GROUPS; ++group) source.template fetch<4>(shared + place(line_of(group), depth), lines[group], at);
            return;
        }
#pragma unroll 1
        for (int i = 0; i < 4; ++i) {
            Place at = source.depth(first_depth + depth + (Source::deep ? i : 0));
#pragma unroll
            for (int group = 0; group < GROUPS; ++group) {
                Place line = Source::deep ? lines[group] : source.line(first_line + line_of(group) + i);
                source.template fetch<1>(shared + place(line_of(group), depth) + i, line, at);
            }
        }
    }

    // Of the 32 lines from `first` on, for the LEFT operand or the right one.
    template <bool LEFT> __device__ __forceinline__ static Fragment read(const float *shared, int first) {
        int line = first + own_lines(), depth = threadIdx.x % 4 * 4;
        Fragment fragment;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            float4 group = *(const float4 *)(shared + (Source::deep ? place(line + i, depth) : place(line, depth + i)));
            float values[4] = {group.x, group.y, group.z, group.w};
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                float high = __uint_as_float((__float_as_uint(values[j]) + 0x1000) & 0xffffe000), rest = values[j] - high;
                fragment.high[Source::deep ? i : j][Source::deep ? j : i] = high;
                fragment.pairs[Source::deep ? i : j][Source::deep ? j : i] = LEFT ? pair_of(rest, high) : pair_of(values[j], rest);
            }
        }
        return fragment;
    }
};

// A block's share of the result. Each of its warps takes 32 columns, and UNITS times 32 rows.
// Registers have room for AT_ONCE blocks.
template <int R, int C> struct Tile {
    static constexpr int ROWS = R, COLUMNS = C, UNITS = R * C / (BLOCK * WARP), AT_ONCE = UNITS == 1 ? 3 : 2;
};
using Tall = Tile<128, 32>;
using Square = Tile<64, 64>;
using Wide = Tile<64, 128>;

// Where a launch's blocks write. Along z they share the depth, and each writes `count` values.
struct Target {
    float *values;
    int count, segments_per_block;
};

template <bool PAIRS> __device__ __forceinline__ void multiply_unit(float (&sums)[2][4][4], const float (&a)[4][4], const float (&b)[4][4]) {
#pragma unroll
    for (int k = 0; k < 4; k += 2)
#pragma unroll
        for (int i = 0; i < 2; ++i)
#pragma unroll
            for (int j = 0; j < 4; ++j)
                multiply_tiles<PAIRS>(sums[i][j], a[2 * i][k], a[2 * i + 1][k], a[2 * i][k + 1], a[2 * i + 1][k + 1], b[j][k], b[j][k + 1]);
}

template <class T, class A, class B, class Rows>
__device__ __forceinline__ void product(const A &a, const B &b, const Rows &rows, int columns, int depth, const Finish &finish,
                                        const Target &target) {
    using Left = Slice<A, T::ROWS>;
    using Right = Slice<B, T::COLUMNS>;
    __shared__ __align__(16) float shared[STAGES][(T::ROWS + T::COLUMNS) * SLICE];
    int across = (columns + T::COLUMNS - 1) / T::COLUMNS, warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int top = blockIdx.x / across * T::ROWS, left = blockIdx.x % across * T::COLUMNS;
    int warp_top = warp / (T::COLUMNS / WARP) * T::UNITS * WARP, warp_left = warp % (T::COLUMNS / WARP) * WARP;
    int first = blockIdx.z * target.segments_per_block * SLICES_PER_SEGMENT;
    int slices = min(target.segments_per_block * SLICES_PER_SEGMENT, (depth + SLICE - 1) / SLICE - first);

    Left left_slice(a, top);
    Right right_slice(b, left);
    float totals[T::UNITS][2][4][4] = {}, sums[T::UNITS][2][4][4] = {};
    auto fetch = [&](unsigned slice, bool wanted) {
        if (wanted) {
            left_slice.fetch(shared[slice % STAGES], (first + slice) * SLICE);
            right_slice.fetch(shared[slice % STAGES] + T::ROWS * SLICE, (first + slice) * SLICE);
        }
        end_copy_group();
    };
    auto multiply = [&](unsigned slice, bool fetches) {
        await_copies<STAGES - 2>();
        __syncthreads();
        fetch(slice + STAGES - 1, fetches);
        Fragment right = Right::template read<false>(shared[slice % STAGES] + T::ROWS * SLICE, warp_left);
#pragma unroll
        for (int unit = 0; unit < T::UNITS; ++unit) {
            Fragment left = Left::template read<true>(shared[slice % STAGES], warp_top + unit * WARP);
            multiply_unit<true>(sums[unit], left.pairs, right.pairs);
            multiply_unit<false>(sums[unit], left.high, right.high);
        }
    };
#pragma unroll 1
    for (int slice = 0; slice < STAGES - 1; ++slice) fetch(slice, slice < slices);
#pragma unroll 1
    for (int slice = 0; slice < slices;) {
        int end = min(slice + SLICES_PER_SEGMENT, slices);
        if (a.by_fours && b.by_fours) {
            // Fetching past the end does no harm, and leaves this loop without branches, which is faster.
#pragma unroll 1
            for (; slice < end; ++slice) multiply(slice, true);
        } else {
#pragma unroll 1
            for (; slice < end; ++slice) multiply(slice, slice + STAGES - 1 < slices);
        }
#pragma unroll
        for (int i = 0; i < T::UNITS * 32; ++i) {
            float &sum = sums[i / 32][i / 16 % 2][i / 4 % 4][i % 4];
            totals[i / 32][i / 16 % 2][i / 4 % 4][i % 4] += sum, sum = 0;
        }
    }
    await_copies<0>();

    // A warp passes each unit through shared memory, so that a thread keeps to four columns.
    float *own = (float *)shared + warp * WARP * WARP, *values = target.values + (size_t)blockIdx.z * target.count;
    auto group_at = [&](int line, int column) { return (float4 *)(own + line * WARP + (column ^ (line & 16))); };
    int column = left + warp_left + lane % 8 * 4, room = columns - column;
    Finish::Affine affine[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) affine[j] = finish.affine(column + j);
#pragma unroll
    for (int unit = 0; unit < T::UNITS; ++unit) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const float(&held)[4][4] = totals[unit][i / 4];
            *group_at(own_lines() + i / 2, i % 2 * 16 + lane % 4 * 4) = {held[0][i % 4], held[1][i % 4], held[2][i % 4], held[3][i % 4]};
        }
        __syncthreads();
#pragma unroll 2
        for (int line = lane / 8; line < WARP; line += 4) {
            Place row = rows(top + warp_top + unit * WARP + line);
            if (row.y < 0 || room <= 0) continue;
            float4 group = *group_at(line, lane % 8 * 4);
            float four[4] = {group.x, group.y, group.z, group.w}, *to = values + (row.offset + column);
            const float *gates = finish.gates_from(row.offset + column);
#pragma unroll
            for (int j = 0; j < 4; ++j) four[j] = finish(four[j], affine[j], gates, min(j, room - 1));
            if (aligned(values, columns)) {
                *(float4 *)to = {four[0], four[1], four[2], four[3]};
                continue;
            }
#pragma unroll
            for (int j = 0; j < 4; ++j)
                if (j < room) to[j] = four[j];
        }
    }
}

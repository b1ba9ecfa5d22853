// The product of two matrices that are never stored, but read through index maps.
//
// Each operand is split into its first 11 bits and the rest. Three tensor-core products of those
// parts come near the accuracy of f32 arithmetic.

// Depth that a block multiplies between two barriers.
constexpr int SLICE = 16;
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

// A slice of LINES lines in shared memory, in groups of four values, shuffled against bank conflicts.
template <class Source, int LINES, int BLOCK> struct Slice {
    static constexpr int GROUPS = LINES * SLICE / 4 / BLOCK;
    const Source &source;
    int first_line;
    Place lines[Source::deep ? GROUPS : 1];

    __device__ static int place(int line, int depth) {
        return Source::deep ? (line ^ (line >> 2 & 1)) * SLICE + depth : depth * LINES + (line ^ (depth >> 2 << 3));
    }
    __device__ static int line_of(int group) {
        return Source::deep ? (threadIdx.x + group * BLOCK) / 4 : threadIdx.x % (LINES / 4) * 4;
    }
    __device__ static int depth_of(int group) {
        return Source::deep ? threadIdx.x % 4 * 4 : (threadIdx.x + group * BLOCK) / (LINES / 4);
    }

    __device__ Slice(const Source &source, int first_line) : source(source), first_line(first_line) {
#pragma unroll
        for (int group = 0; group < (Source::deep ? GROUPS : 1); ++group) lines[group] = source.line(first_line + line_of(group));
    }

    __device__ __forceinline__ void fetch(float *shared, int first_depth) const {
#pragma unroll
        for (int group = 0; group < GROUPS; ++group) {
            int line = line_of(group), depth = first_depth + depth_of(group);
            float *to = shared + place(line, depth_of(group));
            if (source.by_fours) {
                source.template fetch<4>(to, lines[Source::deep ? group : 0], source.depth(depth));
                continue;
            }
#pragma unroll 1
            for (int i = 0; i < 4; ++i) {
                if (Source::deep) source.template fetch<1>(to + i, lines[Source::deep ? group : 0], source.depth(depth + i));
                else source.template fetch<1>(to + i, source.line(first_line + line + i), source.depth(depth));
            }
        }
    }

    // A thread's four lines and four depths, of the 32 lines from `first` on. The tensor cores
    // expect other ones, but any order will do that both operands and the result agree on.
    __device__ __forceinline__ static void read(const float *shared, int first, float (&high)[4][4], float (&low)[4][4]) {
        int line = first + threadIdx.x % WARP / 4 * 4, depth = threadIdx.x % 4 * 4;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            float4 group = *(const float4 *)(shared + (Source::deep ? place(line + i, depth) : place(line, depth + i)));
            float values[4] = {group.x, group.y, group.z, group.w};
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                float rounded = __uint_as_float((__float_as_uint(values[j]) + 0x1000) & 0xffffe000);
                high[Source::deep ? i : j][Source::deep ? j : i] = rounded;
                low[Source::deep ? i : j][Source::deep ? j : i] = values[j] - rounded;
            }
        }
    }
};

// A block's share of the result. Each of its warps takes 32 columns, and UNITS times 32 rows.
template <int R, int C, int U, int S> struct Tile {
    static constexpr int ROWS = R, COLUMNS = C, UNITS = U, STAGES = S, BLOCK = R * C / (U * WARP);
};
using Tall = Tile<128, 32, 1, 4>;
using Square = Tile<64, 64, 1, 4>;
using Large = Tile<128, 128, 2, 3>;

// Where a launch's blocks write. Along z they share the depth, and each writes `count` values.
struct Target {
    float *values;
    int count, segments_per_block;
};

// Adds the products of the high and low parts, the small ones first.
__device__ __forceinline__ void multiply_unit(float (&sums)[2][4][4], const float (&a_high)[4][4], const float (&a_low)[4][4],
                                              const float (&b_high)[4][4], const float (&b_low)[4][4]) {
#pragma unroll
    for (int step = 0; step < 6; ++step) {
        const float(&a)[4][4] = step < 2 ? a_low : a_high;
        const float(&b)[4][4] = step / 2 == 1 ? b_low : b_high;
        int k = step % 2 * 2;
#pragma unroll
        for (int i = 0; i < 2; ++i)
#pragma unroll
            for (int j = 0; j < 4; ++j)
                multiply_tiles(sums[i][j], a[2 * i][k], a[2 * i + 1][k], a[2 * i][k + 1], a[2 * i + 1][k + 1], b[j][k], b[j][k + 1]);
    }
}

template <class T, class A, class B, class Rows>
__device__ __forceinline__ void product(const A &a, const B &b, const Rows &rows, int columns, int depth, const Finish &finish,
                                        const Target &target) {
    using Left = Slice<A, T::ROWS, T::BLOCK>;
    using Right = Slice<B, T::COLUMNS, T::BLOCK>;
    __shared__ __align__(16) float shared[T::STAGES][(T::ROWS + T::COLUMNS) * SLICE];
    int across = (columns + T::COLUMNS - 1) / T::COLUMNS, warp = threadIdx.x / WARP;
    int top = blockIdx.x / across * T::ROWS, left = blockIdx.x % across * T::COLUMNS;
    int warp_top = warp / (T::COLUMNS / WARP) * T::UNITS * WARP, warp_left = warp % (T::COLUMNS / WARP) * WARP;
    int first = blockIdx.z * target.segments_per_block * SLICES_PER_SEGMENT;
    int slices = min(target.segments_per_block * SLICES_PER_SEGMENT, (depth + SLICE - 1) / SLICE - first);

    Left left_slice(a, top);
    Right right_slice(b, left);
    float totals[T::UNITS][2][4][4] = {}, sums[T::UNITS][2][4][4] = {};
#pragma unroll 1
    for (int slice = 1 - T::STAGES; slice < slices; ++slice) {
        await_copies<T::STAGES - 2>();
        __syncthreads();
        if (int ahead = slice + T::STAGES - 1; ahead < slices) {
            left_slice.fetch(shared[ahead % T::STAGES], (first + ahead) * SLICE);
            right_slice.fetch(shared[ahead % T::STAGES] + T::ROWS * SLICE, (first + ahead) * SLICE);
        }
        end_copy_group();
        if (slice < 0) continue;

        float a_high[4][4], a_low[4][4], b_high[4][4], b_low[4][4];
        Right::read(shared[slice % T::STAGES] + T::ROWS * SLICE, warp_left, b_high, b_low);
#pragma unroll
        for (int unit = 0; unit < T::UNITS; ++unit) {
            Left::read(shared[slice % T::STAGES], warp_top + unit * WARP, a_high, a_low);
            multiply_unit(sums[unit], a_high, a_low, b_high, b_low);
        }
        if (slice % SLICES_PER_SEGMENT == SLICES_PER_SEGMENT - 1 || slice == slices - 1) {
#pragma unroll
            for (int i = 0; i < T::UNITS * 32; ++i) {
                float &sum = sums[i / 32][i / 16 % 2][i / 4 % 4][i % 4];
                totals[i / 32][i / 16 % 2][i / 4 % 4][i % 4] += sum, sum = 0;
            }
        }
    }

    // A thread holds eight neighbouring columns of four neighbouring rows in each unit.
    Finisher finisher(finish);
    float *values = target.values + (size_t)blockIdx.z * target.count;
    int column = left + warp_left + threadIdx.x % 4 * 8;
#pragma unroll
    for (int i = 0; i < T::UNITS * 8; ++i) {
        int unit = i / 8, line = i / 2 % 4, half = i % 2;
        Place row = rows(top + warp_top + unit * WARP + threadIdx.x % WARP / 4 * 4 + line);
        int index = row.offset + column + 4 * half, room = row.y < 0 ? 0 : columns - column - 4 * half;
        float four[4];
#pragma unroll
        for (int j = 0; j < 4; ++j)
            if (j < room) four[j] = finisher(totals[unit][line / 2][j][line % 2 * 2 + half], index + j);
        if (room >= 4 && aligned(values, columns)) {
            *(float4 *)(values + index) = {four[0], four[1], four[2], four[3]};
            continue;
        }
#pragma unroll
        for (int j = 0; j < 4; ++j)
            if (j < room) values[index + j] = four[j];
    }
}

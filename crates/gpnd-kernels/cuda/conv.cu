// Convolution, its transpose and their weight gradient, as implicit matrix products.

#include "product.cuh"

// Weights are [kernel row][kernel column][fine channel][coarse channel].
struct Geometry {
    int samples, fine_height, fine_width, fine_channels, coarse_height, coarse_width, coarse_channels;
    int kernel_height, kernel_width, stride, padding, dilation;
};

__device__ Corners fine_corners(const Geometry &g) {
    unsigned pixel = g.fine_channels, row = g.fine_width * pixel;
    return {{g.samples * g.coarse_height * g.coarse_width, g.coarse_width, g.coarse_height, -g.padding * (row + pixel),
             {g.fine_height * row, g.stride * row, g.stride * pixel}},
            -g.padding, -g.padding, g.stride};
}

__device__ Taps fine_taps(const Geometry &g) {
    unsigned pixel = g.dilation * g.fine_channels;
    return {{g.kernel_height * g.kernel_width * g.fine_channels, g.fine_channels, g.kernel_width, 0, {g.fine_width * pixel, pixel, 1}},
            g.dilation};
}

// A stored matrix with a column for each coarse channel.
__device__ Operand<false, Evenly, Evenly> by_coarse_channel(const Geometry &g, const float *values, int rows) {
    return {values, {g.coarse_channels, 1}, {rows, (unsigned)g.coarse_channels}, 1, 1, aligned(values, g.coarse_channels)};
}

template <class T> __device__ void down(const Geometry &g, const float *fine, const float *weights, const Finish &finish, const Target &target) {
    Operand<true, Corners, Taps> a{fine, fine_corners(g), fine_taps(g), (unsigned)g.fine_height, (unsigned)g.fine_width,
                                   aligned(fine, g.fine_channels)};
    int depth = a.depth.axes.count;
    product<T>(a, by_coarse_channel(g, weights, depth), Evenly{a.line.axes.count, (unsigned)g.coarse_channels}, g.coarse_channels,
               depth, finish, target);
}

template <class T> __device__ void learn(const Geometry &g, const float *fine, const float *coarse, const Finish &finish, const Target &target) {
    Operand<false, Taps, Corners> a{fine, fine_taps(g), fine_corners(g), (unsigned)g.fine_height, (unsigned)g.fine_width,
                                    aligned(fine, g.fine_channels)};
    int depth = a.depth.axes.count;
    product<T>(a, by_coarse_channel(g, coarse, depth), Evenly{a.line.axes.count, (unsigned)g.coarse_channels}, g.coarse_channels,
               depth, finish, target);
}

// Along one axis, the fine positions `phase`, `phase + stride`, ... all meet the same taps.
struct Phase {
    int positions, taps = 0, first_tap = 0, first_coarse;

    __device__ Phase(const Geometry &g, int phase, int side, int kernel) : positions((side - phase + g.stride - 1) / g.stride) {
        for (int tap = kernel - 1; tap >= 0; --tap)
            if ((phase + g.padding - tap * g.dilation) % g.stride == 0) first_tap = tap, ++taps;
        first_coarse = (phase + g.padding - first_tap * g.dilation) / g.stride;
    }
};

// Blocks along y take the phases, each of which is a small convolution with no zeros in it.
template <class T> __device__ void up(const Geometry &g, const float *coarse, const float *weights, const Finish &finish, const Target &target) {
    int phases_across = min(g.stride, g.fine_width), top = blockIdx.y / phases_across, left = blockIdx.y % phases_across;
    Phase y(g, top, g.fine_height, g.kernel_height), x(g, left, g.fine_width, g.kernel_width);
    int tap_step = 1;
    while (tap_step < max(g.kernel_height, g.kernel_width) && tap_step * g.dilation % g.stride) ++tap_step;
    int dilation = -tap_step * g.dilation / g.stride, depth = y.taps * x.taps * g.coarse_channels;

    unsigned pixel = g.coarse_channels, row = g.coarse_width * pixel, tap = g.fine_channels * pixel;
    Axes corners{g.samples * y.positions * x.positions, x.positions, y.positions, y.first_coarse * row + x.first_coarse * pixel,
                 {g.coarse_height * row, row, pixel}};
    Axes taps{depth, pixel, max(x.taps, 1), 0, {dilation * row, dilation * pixel, 1}};
    Operand<true, Corners, Taps> a{coarse, {corners, y.first_coarse, x.first_coarse, 1}, {taps, dilation},
                                   (unsigned)g.coarse_height, (unsigned)g.coarse_width, aligned(coarse, pixel)};
    Axes of_weights{depth, taps.inner, taps.middle, (y.first_tap * g.kernel_width + x.first_tap) * tap,
                    {tap_step * g.kernel_width * tap, tap_step * tap, 1}};
    Operand<true, Evenly, Axes> b{weights, {g.fine_channels, pixel}, of_weights, 1, 1, aligned(weights, pixel)};

    unsigned fine_pixel = g.fine_channels, fine_row = g.fine_width * fine_pixel;
    Axes rows{corners.count, corners.inner, corners.middle, top * fine_row + left * fine_pixel,
              {g.fine_height * fine_row, g.stride * fine_row, g.stride * fine_pixel}};
    product<T>(a, b, rows, g.fine_channels, depth, finish, target);
}

#define PRODUCT(name, tile, Tile)                                                                                                \
    KERNEL_OF(BLOCK, Tile::AT_ONCE, name##_##tile, Geometry geometry, const float *a, const float *b, Finish finish, Target target) { \
        name<Tile>(geometry, a, b, finish, target);                                                                              \
    }
#define PRODUCTS(name) PRODUCT(name, tall, Tall) PRODUCT(name, square, Square) PRODUCT(name, wide, Wide)
PRODUCTS(down)
PRODUCTS(up)
PRODUCTS(learn)

// The transposed convolution to a few channels, from each coarse pixel's whole patch.
KERNEL(overlay_patches, Geometry g, const float *patches, Finish finish, float *fine, int count) {
    unsigned index = value_index();
    if (index >= count) return;
    int pixel = index / g.fine_channels, row = pixel / g.fine_width, sample = row / g.fine_height;
    int top = row % g.fine_height + g.padding, left = pixel % g.fine_width + g.padding;
    Divider stride(g.stride);
    float sum = 0;
    for (int i = 0, y = top; i < g.kernel_height && y >= 0; ++i, y -= g.dilation) {
        if (stride.remainder(y) || stride.quotient(y) >= g.coarse_height) continue;
        for (int j = 0, x = left; j < g.kernel_width && x >= 0; ++j, x -= g.dilation) {
            if (stride.remainder(x) || stride.quotient(x) >= g.coarse_width) continue;
            int patch = (sample * g.coarse_height + stride.quotient(y)) * g.coarse_width + stride.quotient(x);
            sum += patches[((patch * g.kernel_height + i) * g.kernel_width + j) * g.fine_channels + index % g.fine_channels];
        }
    }
    fine[index] = finish(sum, index);
}

// The nuclear norms of the OLE loss with their subgradients, by one-sided Jacobi rotations.

constexpr int JACOBI_THREADS = 512;
constexpr int MOST_SWEEPS = 40;

__device__ double warp_dot(const double *a, const double *b, int size) {
    double sum = 0;
    for (int i = threadIdx.x % WARP; i < size; i += WARP) sum += a[i] * b[i];
    return warp_sum(sum);
}

// Makes two columns orthogonal in their first `rows` values, and turns the rest along with them.
__device__ bool rotate(double *a, double *b, int rows, int height, double negligible) {
    double aa = warp_dot(a, a, rows), bb = warp_dot(b, b, rows), ab = warp_dot(a, b, rows);
    if (!(ab * ab > 1e-14 * aa * bb && fmin(aa, bb) > negligible)) return false;
    double cotangent = (bb - aa) / (2 * ab), tangent = copysign(1.0, cotangent) / (fabs(cotangent) + sqrt(1 + cotangent * cotangent));
    double cosine = rsqrt(1 + tangent * tangent), sine = cosine * tangent;
    for (int i = threadIdx.x % WARP; i < height; i += WARP) {
        double first = a[i], second = b[i];
        a[i] = cosine * first - sine * second, b[i] = sine * first + cosine * second;
    }
    return true;
}

// A block takes the codes of one class, and the last block takes all. Its part of `scratch` holds
// `dim` columns: those of the codes over those of an identity, which end as U S over V, and then S.
// Each sample's row of `within` is written by its class's block.
KERNEL_OF(JACOBI_THREADS, 1, nuclear_norms, const float *codes, const float *classes, int rows, int dim, float smallest, double *scratch,
          float *norms, float *within, float *overall) {
    bool is_whole = blockIdx.x == gridDim.x - 1;
    auto is_member = [&](int row) { return is_whole || classes[row] == blockIdx.x; };
    int height = rows + dim, warp = threadIdx.x / WARP, warps = JACOBI_THREADS / WARP;
    double *columns = row_of(scratch, dim * (height + 1)), *singular = columns + dim * height;
    FOR_EACH(at, dim * height) {
        int column = at / height, row = at % height;
        columns[at] = row >= rows ? row - rows == column : is_member(row) ? codes[row * dim + column] : 0;
    }
    __syncthreads();

    // A round-robin tournament, in each of whose rounds the pairs share no column.
    int circle = (dim - 1) | 1;
    for (int sweep = 0, turned = 1; turned && sweep < MOST_SWEEPS; ++sweep) {
        turned = 0;
        for (int round = 0; round < circle; ++round) {
            for (int pair = warp; pair <= circle / 2; pair += warps) {
                int a = (round + pair) % circle, b = pair ? (round + circle - pair) % circle : circle;
                if (b < dim) turned |= rotate(columns + a * height, columns + b * height, rows, height, 1e-6 * smallest * smallest);
            }
            __syncthreads();
        }
        turned = block_max(turned);
    }

    for (int column = warp; column < dim; column += warps) {
        double length = sqrt(warp_dot(columns + column * height, columns + column * height, rows));
        if (threadIdx.x % WARP == 0) singular[column] = length;
    }
    __syncthreads();
    double norm = 0;
    int members = 0;
    FOR_EACH(column, dim) norm += singular[column];
    FOR_EACH(row, rows) members += is_member(row);
    norm = block_sum(norm), members = block_sum(members);
    bool is_clamped = !is_whole && norm <= 1;
    if (threadIdx.x == 0) norms[blockIdx.x] = is_whole ? -norm : is_clamped ? members > 0 : norm;
    FOR_EACH(at, rows * dim) {
        if (!is_member(at / dim)) continue;
        double sum = 0;
        for (int k = 0; k < dim && !is_clamped; ++k)
            if (singular[k] > smallest) sum += columns[k * height + at / dim] * columns[k * height + rows + at % dim] / singular[k];
        (is_whole ? overall : within)[at] = sum;
    }
}

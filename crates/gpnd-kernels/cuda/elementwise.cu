// A thread for each value.

#define AT_INDEX(count) if (unsigned i = value_index(); i < (count))

KERNEL(clear, float *target, int count) { AT_INDEX(count) target[i] = 0; }

KERNEL(add_scaled, const float *a, const float *b, float factor, float *sum, int count) {
    AT_INDEX(count) sum[i] = a[i] + factor * b[i];
}

KERNEL(scaled_difference, const float *a, const float *b, float factor, float *difference, int count) {
    AT_INDEX(count) difference[i] = factor * (a[i] - b[i]);
}

KERNEL(sigmoid, const float *logits, float gain, float *squashed, int count) {
    AT_INDEX(count) squashed[i] = logistic(gain * logits[i]);
}

KERNEL(sigmoid_slope, const float *squashed, const float *factors, float gain, float *product, int count) {
    AT_INDEX(count) product[i] = factors[i] * gain * squashed[i] * (1 - squashed[i]);
}

KERNEL(sigmoid_bend, const float *squashed, const float *tangents, const float *outer, float gain, float *product, int count) {
    AT_INDEX(count) product[i] = outer[i] * tangents[i] * gain * (1 - 2 * squashed[i]);
}

// `rate_and_step` holds the learning rate and the step's number. The moments are the means, then the squares.
KERNEL(adam, const float *rate_and_step, float beta1, float beta2, float epsilon, float *parameters, float *gradient, float *moments, int count) {
    __shared__ float corrections[2];
    if (threadIdx.x < 2) corrections[threadIdx.x] = -expm1f(rate_and_step[1] * logf(threadIdx.x ? beta2 : beta1));
    __syncthreads();
    AT_INDEX(count) {
        float mean = beta1 * moments[i] + (1 - beta1) * gradient[i];
        float square = beta2 * moments[count + i] + (1 - beta2) * gradient[i] * gradient[i];
        parameters[i] -= rate_and_step[0] / corrections[0] * mean / (sqrtf(square / corrections[1]) + epsilon);
        moments[i] = mean, moments[count + i] = square, gradient[i] = 0;
    }
}

// Transposes each `rows` x `columns` matrix, through a tile in shared memory.
KERNEL(transpose, const float *source, int rows, int columns, float *target) {
    __shared__ float tile[WARP][WARP + 1];
    int across = (columns + WARP - 1) / WARP, down = (rows + WARP - 1) / WARP, lane = threadIdx.x % WARP;
    int left = blockIdx.x % across * WARP, top = blockIdx.x / across % down * WARP, start = blockIdx.x / across / down * rows * columns;
    for (int i = threadIdx.x / WARP; i < WARP; i += THREADS / WARP)
        if (top + i < rows && left + lane < columns) tile[i][lane] = source[start + (top + i) * columns + left + lane];
    __syncthreads();
    for (int i = threadIdx.x / WARP; i < WARP; i += THREADS / WARP)
        if (left + i < columns && top + lane < rows) target[start + (left + i) * rows + top + lane] = tile[lane][i];
}

// Copies bits, so that it serves any type.
KERNEL(copy_words, const unsigned *source, unsigned *target, int count) { AT_INDEX(count) target[i] = source[i]; }

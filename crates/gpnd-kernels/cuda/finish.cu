// What follows a layer's linear map: normalisation by fixed statistics, bias and activation.

// Any pointer may be null. With `gates`, the outputs of a pass of values, this is the derivative at
// them, and each of their samples serves `repeat` samples here.
struct Finish {
    const float *bias, *scale, *mean, *variance, *gates;
    int channels, size, repeat;
    float slope, epsilon;

    struct Affine {
        float mean, factor, bias;
    };

    // That of the channel of the value at `index`.
    __device__ __forceinline__ Affine affine(unsigned index) const {
        unsigned at = index % channels;
        return {mean ? mean[at] : 0, scale ? scale[at] * rsqrtf(variance[at] + epsilon) : 1, bias ? bias[at] : 0};
    }
    // Those of the values from `index` to the end of its sample.
    __device__ __forceinline__ const float *gates_from(unsigned index) const {
        return gates ? gates + (index / size / repeat * size + index % size) : nullptr;
    }
    __device__ __forceinline__ float operator()(float value, Affine affine, const float *gates, int at) const {
        value = fmaf(value - affine.mean, affine.factor, affine.bias);
        return leaky(value, gates ? gates[at] : value, slope);
    }
    __device__ float operator()(float value, unsigned index) const { return (*this)(value, affine(index), gates_from(index), 0); }
};

// Adds up `parts` partial results in order, then finishes them, or adds them to `target`.
KERNEL(finish_parts, const float *partial, int parts, Finish finish, int accumulate, float *target, int count) {
    unsigned index = value_index();
    if (index >= count) return;
    float sum = 0;
#pragma unroll 8
    for (int part = 0; part < parts; ++part) sum += partial[(size_t)part * count + index];
    target[index] = accumulate ? target[index] + sum : finish(sum, index);
}

// An identity matrix for each sample, finished: the start of a Jacobian.
KERNEL(finish_identity, Finish finish, float *target, int count) {
    unsigned index = value_index();
    if (index >= count) return;
    target[index] = finish(index / finish.size % finish.size == index % finish.size, index);
}

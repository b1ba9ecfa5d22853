// Bad arguments are errors, threads share a model, and a stream resumes. Takes a model of 16 x 16 pictures, and one
// of a log with two columns.

#include <cassert>
#include <cmath>
#include <cstring>
#include <future>
#include <memory>
#include <vector>

#include "gpnd.h"

static bool says(const char *words) { return std::strstr(gpnd_last_error(), words); }

static double score_of(GpndResult *result) {
    assert(result);
    return std::unique_ptr<GpndResult, decltype(&gpnd_result_free)>(result, gpnd_result_free)->score;
}

int main(int, char **arguments) {
    assert(!gpnd_model_load(nullptr) && says("path is a null pointer"));
    assert(!gpnd_model_load("nowhere") && says("nowhere"));
    std::vector<uint8_t> pixels(256, 40);
    assert(!gpnd_model_from_bytes(pixels.data(), 3) && says("truncated"));
    GpndModel *model = gpnd_model_load(arguments[1]), *log = gpnd_model_load(arguments[2]);
    assert(std::strlen(gpnd_model_id(model)) == 64 && !gpnd_model_id(nullptr) && *gpnd_version());

    const GpndFrame frame{pixels.data(), 256, 16, 16, 16, GPND_PIXEL_FORMAT_GREY8};
    auto refuses = [&](GpndFrame bad, const char *words) { return !gpnd_score_frame(model, &bad, true) && says(words); };
    assert(refuses({pixels.data(), 255, 16, 16, 16, 0}, "has 255 bytes"));
    assert(refuses({pixels.data(), 256, 16, 16, 15, 0}, "stride"));
    assert(refuses({pixels.data(), 256, 16, 16, SIZE_MAX, 0}, "has 256 bytes"));
    assert(refuses({pixels.data(), SIZE_MAX, 16, 16, 16, 0}, "impossible length"));
    assert(refuses({pixels.data(), 256, 16, 16, 16, 99}, "format"));
    assert(refuses({nullptr, 256, 16, 16, 16, 0}, "pixels is a null pointer"));
    assert(!gpnd_score_frame(nullptr, &frame, false) && !gpnd_score_frame(model, nullptr, false));

    auto score = [&] { return score_of(gpnd_score_frame(model, &frame, true)); };
    std::vector<std::future<double>> threads;
    for (int count = 0; count < 8; count++) threads.push_back(std::async(std::launch::async, score));
    for (auto &thread : threads) assert(thread.get() == score());

    GpndCell row[] = {{0.5, nullptr}, {NAN, nullptr}};
    assert(!std::strcmp(gpnd_model_column(log, 1), "heat") && !gpnd_model_column(log, 2));
    assert(!gpnd_score_row(log, row, 2, false) && says("gpnd_live_score"));
    GpndLive *live = gpnd_live_new(log, nullptr, 0);
    assert(!gpnd_live_score(live, 0, row, 1, true) && !gpnd_live_score(nullptr, 0, row, 2, true));
    for (int second = 0; second < 20; second++) score_of(gpnd_live_score(live, second, row, 2, false));
    size_t len = 1;
    assert(!gpnd_live_save(live, pixels.data(), &len) && says("needs a buffer") && !gpnd_live_save(live, nullptr, nullptr));
    std::vector<uint8_t> state(len);
    assert(gpnd_live_save(live, state.data(), &len) && !gpnd_live_new(log, state.data(), len / 2));
    GpndLive *resumed = gpnd_live_new(log, state.data(), len);
    gpnd_model_free(log);
    assert(score_of(gpnd_live_score(live, 20, row, 2, false)) == score_of(gpnd_live_score(resumed, 20, row, 2, false)));

    for (GpndLive *each : {live, resumed, (GpndLive *)nullptr}) gpnd_live_free(each);
    gpnd_model_free(model);
    gpnd_model_free(nullptr);
    gpnd_result_free(nullptr);
}

// The C interface of gpnd. cbindgen writes this file from crates/gpnd-c/src.
//
// A function that fails returns false or NULL, and gpnd_last_error says why. Every pointer that is passed must be
// NULL or valid for its stated length, and text is UTF-8 that ends with a zero byte. Threads can share a model, but
// only one at a time may use a live stream.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The bytes of a pixel, in their order. An X is not used, and 16 bits are little-endian.
typedef enum GpndPixelFormat {
  GPND_PIXEL_FORMAT_GREY8,
  GPND_PIXEL_FORMAT_GREY16,
  GPND_PIXEL_FORMAT_RGB8,
  GPND_PIXEL_FORMAT_BGR8,
  GPND_PIXEL_FORMAT_RGBA8,
  GPND_PIXEL_FORMAT_BGRA8,
  GPND_PIXEL_FORMAT_RGBX8,
  GPND_PIXEL_FORMAT_BGRX8,
} GpndPixelFormat;

// What is remembered of a stream's rows. It takes constant memory.
typedef struct GpndLive GpndLive;

// A model with its threshold.
typedef struct GpndModel GpndModel;

// A defect, in the frame's own pixels from its top left corner.
typedef struct GpndBox {
  size_t x;
  size_t y;
  size_t width;
  size_t height;
  // The pixels inside its outline.
  size_t area;
  // Its highest heat.
  float score;
} GpndBox;

// A column that is to blame.
typedef struct GpndReason {
  // Its name.
  const char *column;
  // What the other columns point to.
  const char *expected;
  // Such as "heat = 35.1 (expected 20.3)".
  const char *sentence;
  // How much of the score it causes.
  double weight;
} GpndReason;

// What a model says of a sample. All that it points to lasts until gpnd_result_free. What it lacks is NULL.
typedef struct GpndResult {
  // Higher is more novel.
  double score;
  // The share of normal samples that score at least this high.
  double p_value;
  // The model's.
  double threshold;
  // The class of a normal sample, if the model tells classes apart.
  const char *label;
  // Rows of pixels, which cover the whole frame. Nine normal frames in ten stay below 1.
  const float *heat;
  // The pixels in each of those rows.
  size_t heat_width;
  // Their number.
  size_t heat_height;
  // The defects of a novel frame. One whose layout is wrong gets a box around all of it, first.
  const struct GpndBox *boxes;
  // Their number.
  size_t box_count;
  // The columns of a row that are most to blame.
  const struct GpndReason *reasons;
  // Their number.
  size_t reason_count;
  // In a live stream, the event that this row ended, as a sentence.
  const char *event;
  // Whether the score is above the threshold.
  bool is_novel;
  // In a live stream, whether its source has changed.
  bool has_drifted;
} GpndResult;

// One cell of a row.
typedef struct GpndCell {
  // NAN if it is missing.
  double number;
  // A category's value, or NULL for a number.
  const char *text;
} GpndCell;

// A camera's frame, of any size.
typedef struct GpndFrame {
  // The top row comes first.
  const uint8_t *pixels;
  // The bytes in that buffer.
  size_t len;
  // In pixels.
  size_t width;
  // In pixels.
  size_t height;
  // The bytes from the start of one row to that of the next.
  size_t stride;
  // A GpndPixelFormat.
  uint32_t format;
} GpndFrame;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Why this thread's last failed call failed. The text lasts until the next one fails.
const char *gpnd_last_error(void);

// The library's version, such as "0.1.0".
const char *gpnd_version(void);

// Starts a stream, or with a `state` from gpnd_live_save goes on with one. Free it with gpnd_live_free.
struct GpndLive *gpnd_live_new(const struct GpndModel *model,
                               const uint8_t *state,
                               size_t len);

// As gpnd_score_row, for the next row. `time` is in seconds since 1970, or NAN for none. After a failure, the stream can go on.
struct GpndResult *gpnd_live_score(struct GpndLive *live,
                                   double time,
                                   const struct GpndCell *cells,
                                   size_t count,
                                   bool explain);

// Writes a log's state to a `buffer` of `*len` bytes, and its length to `len`. If the buffer is NULL or too short, it
// fails and writes only the length.
bool gpnd_live_save(const struct GpndLive *live,
                    uint8_t *buffer,
                    size_t *len);

// Its results stay valid.
void gpnd_live_free(struct GpndLive *live);

// Opens a model's file, and finds any backbone's weights. Free it with gpnd_model_free.
struct GpndModel *gpnd_model_load(const char *path);

// As gpnd_model_load, for a file's contents, which are not needed afterwards.
struct GpndModel *gpnd_model_from_bytes(const uint8_t *bytes, size_t len);

// Its results and live streams stay valid. NULL is passed over, as by every function that frees.
void gpnd_model_free(struct GpndModel *model);

// The SHA-256 of its file. The text lasts as long as the model.
const char *gpnd_model_id(const struct GpndModel *model);

// The name of a row's cell at this index, or NULL beyond the last. The text lasts as long as the model.
const char *gpnd_model_column(const struct GpndModel *model,
                              size_t index);

// Judges a frame. With `explain` the result has its heat map and boxes. Free it with gpnd_result_free.
struct GpndResult *gpnd_score_frame(const struct GpndModel *model,
                                    const struct GpndFrame *frame,
                                    bool explain);

// Judges a row, with a cell for each gpnd_model_column. With `explain` the result has its reasons. A log's rows are
// refused, since they need gpnd_live_score.
struct GpndResult *gpnd_score_row(const struct GpndModel *model,
                                  const struct GpndCell *cells,
                                  size_t count,
                                  bool explain);

// Frees a result, and all that it points to.
void gpnd_result_free(struct GpndResult *result);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

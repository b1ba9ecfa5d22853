// Scores a picture, or the rows of standard input, as a line's program would.
//
//   score MODEL frame PICTURE.pgm
//   score MODEL rows < TABLE.csv     no header, and the model's columns in its order
//   score MODEL live < LOG.csv       the same, after a first column of seconds

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpnd.h"

enum { MOST_COLUMNS = 64 };

// Prints a result, and frees it.
static bool report(GpndResult *result) {
    if (!result) {
        fprintf(stderr, "%s\n", gpnd_last_error());
        return false;
    }
    printf("%.17g,%s", result->score, result->is_novel ? "true" : "false");
    for (size_t at = 0; at < result->reason_count; at++) printf(",%s", result->reasons[at].sentence);
    for (size_t at = 0; at < result->box_count; at++) {
        const GpndBox *box = &result->boxes[at];
        printf(",%zu x %zu at %zu %zu", box->width, box->height, box->x, box->y);
    }
    float hottest = 0;
    for (size_t at = 0; at < result->heat_width * result->heat_height; at++) hottest = fmaxf(hottest, result->heat[at]);
    if (result->heat) printf(",heat up to %g", hottest);
    if (result->event) printf(",event: %s", result->event);
    puts(result->has_drifted ? ",drift" : "");
    gpnd_result_free(result);
    return true;
}

static bool score_picture(const GpndModel *model, const char *path) {
    GpndFrame frame = {.format = GPND_PIXEL_FORMAT_GREY8};
    FILE *file = fopen(path, "rb");
    if (!file || fscanf(file, "P5 %4zu %4zu 255%*c", &frame.width, &frame.height) != 2) return false;
    // Cameras pad their rows.
    frame.stride = (frame.width + 63) / 64 * 64;
    frame.len = frame.stride * frame.height;
    uint8_t *pixels = calloc(frame.len, 1);
    bool is_whole = pixels;
    for (size_t row = 0; is_whole && row < frame.height; row++) is_whole = fread(pixels + row * frame.stride, frame.width, 1, file);
    frame.pixels = pixels;
    bool is_scored = is_whole && report(gpnd_score_frame(model, &frame, true));
    free(pixels);
    fclose(file);
    return is_scored;
}

static bool score_rows(const GpndModel *model, GpndLive *live) {
    bool are_scored = true;
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        GpndCell cells[MOST_COLUMNS] = {0};
        size_t count = 0;
        for (char *text = strtok(line, ",\n"); text && count < MOST_COLUMNS; text = strtok(NULL, ",\n")) {
            char *end;
            double number = strtod(text, &end);
            cells[count++] = (GpndCell){number, *end ? text : NULL};
        }
        are_scored &= report(live ? gpnd_live_score(live, cells[0].number, cells + 1, count ? count - 1 : 0, true)
                                  : gpnd_score_row(model, cells, count, true));
    }
    return are_scored;
}

int main(int count, char **arguments) {
    if (count < 3) return 2;
    GpndModel *model = gpnd_model_load(arguments[1]);
    if (!model) return !report(NULL);
    GpndLive *live = strcmp(arguments[2], "live") ? NULL : gpnd_live_new(model, NULL, 0);
    bool is_scored = count > 3 ? score_picture(model, arguments[3]) : score_rows(model, live);
    gpnd_live_free(live);
    gpnd_model_free(model);
    return !is_scored;
}

/* Names what a JPEG shows, with a model that export.py wrote. It uses the GPU if there is one. */
#include <err.h>
#include <libdispatch/libdispatch.h>
#include <libexif/exif-data.h>
#include <stdio.h>
#include <string.h>
#include <turbojpeg.h>

/* A camera stores the rows as its sensor saw them, and an Exif tag says how to turn them. */
static dp_tensor *upright(dp_tensor *image, ExifData *exif) {
    const ExifEntry *tag = exif ? exif_data_get_entry(exif, EXIF_TAG_ORIENTATION) : NULL;
    const int way =
        tag && tag->size == 2 ? exif_get_short(tag->data, exif_data_get_byte_order(exif)) : 1;
    exif_data_unref(exif);
    if (way >= 5 && way <= 8) image = dp_transpose(image, 0, 1);
    if (way == 2 || way == 3 || way == 6 || way == 7) image = dp_flip(image, DP_INTS(1));
    return way == 3 || way == 4 || way == 7 || way == 8 ? dp_flip(image, DP_INTS(0)) : image;
}

static dp_tensor *read_jpeg(const char *path) {
    static unsigned char bytes[64 << 20];
    FILE *file = fopen(path, "rb");
    const unsigned size = file ? (unsigned)fread(bytes, 1, sizeof bytes, file) : 0;
    if (!file || ferror(file) || fclose(file)) err(1, "%s", path);
    tjhandle jpeg = tjInitDecompress();
    int w = 0, h = 0, failed = tjDecompressHeader(jpeg, bytes, size, &w, &h);
    if (size == sizeof bytes || (int64_t)w * h > 250000000)
        errx(1, "%s: it is past the limit of 64 MiB or 250 megapixels", path);
    dp_tensor *rgb = dp_empty_ex(DP_INTS(h, w, 3), (dp_options){.dtype = DP_U8}, DP_ANY_FORMAT);
    if (failed || (rgb && tjDecompress2(jpeg, bytes, size, dp_data(rgb), w, 0, h, TJPF_RGB, 0)))
        errx(1, "%s: it is not a whole colour or grey JPEG: %s", path, tjGetErrorStr2(jpeg));
    tjDestroy(jpeg);
    return upright(rgb, exif_data_new_from_data(bytes, size));
}

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "usage: classify MODEL.pt2 IMAGE.jpg");
    DP_SCOPE;
    const dp_options device = {.device = dp_device_count(DP_CUDA) > 0 ? dp_cuda(0) : dp_cpu()};
    const dp_tensor *image = dp_to(read_jpeg(argv[2]), device);
    dp_program *model = image ? dp_program_load(argv[1], device) : NULL;
    const char *labels = model ? dp_program_extra_file(model, "labels.txt", NULL) : NULL;
    if (!labels) errx(1, "%s", dp_error_message());
    const dp_tensors outputs = dp_program_run(model, DP_TENSORS(image));
    if (outputs.count < 1) errx(1, "%s", dp_error_message());

    const dp_topk_result best = dp_topk(dp_softmax(outputs.tensors[0], -1), 5);
    float chances[5];
    int classes[5];
    if (dp_to_data(best.values, chances, DP_F32, 5) || dp_to_data(best.indices, classes, DP_I32, 5))
        errx(1, "%s", dp_error_message());
    for (int i = 0; i < 5; i++) {
        const char *label = labels;
        for (int line = 0; line < classes[i] && *label;) line += *label++ == '\n';
        printf("%6.2f%%  %.*s\n", 100 * chances[i], (int)strcspn(label, "\n"), label);
    }
    dp_program_destroy(model);
}

from dsa_review.editing.calibration import data_bars_with, pixel_sizes_with


def set_pixel_size(project, place, pixel_nm):
    sizes = pixel_sizes_with(project.snapshot(), {place: pixel_nm})
    project.change_settings("Set the pixel size", pixel_sizes=sizes)


def set_data_bar(project, place, bar):
    project.change_settings("Set the data bar", data_bars=data_bars_with(project.snapshot(), {place: bar}))

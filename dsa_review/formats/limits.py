"""The largest inputs that are read. Anything beyond is refused before it costs time or memory."""

_MB = 1 << 20

PIXELS_PER_IMAGE = 150_000_000
IMAGE_FILE_BYTES = 1024 * _MB
LABEL_FILE_BYTES = 512 * _MB
"""A file that holds the labels of many images, or all those in one source's zip archives."""
WORKBOOK_BYTES = 256 * _MB
"""Unpacked."""
FILES_IN_ARCHIVES = 500_000
ONE_IMAGE_LABEL_FILE_BYTES = 16 * _MB
"""A VOC or YOLO file."""
CLASS_LIST_BYTES = 1 * _MB
RECORDS_PER_FILE = 500_000
"""Images times the labelers who looked at each."""
BOXES_PER_IMAGE = 20_000
"""For each labeler."""
OVERLAPS_PER_IMAGE = 2_000_000
"""Pairs of boxes that lie on each other, over all labelers."""

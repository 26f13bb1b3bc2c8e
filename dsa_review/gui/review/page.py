from dsa_review.gui.page import Page


class ReviewPage(Page):
    """One image with its labels, and the queue's current item."""

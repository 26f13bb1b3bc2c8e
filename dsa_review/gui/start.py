from dsa_review.gui.page import Page


class StartPage(Page):
    """What shows while no project is open."""

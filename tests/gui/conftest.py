from tests.support.window_fixtures import *  # noqa: F403

from tests.support.training_fixtures import *  # noqa: F403

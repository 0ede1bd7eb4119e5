from tests.browsers import *  # noqa: F403

from tasteflow.testing import RaterContract


class TestSlopeOne(RaterContract):
    family = "slope-one"
